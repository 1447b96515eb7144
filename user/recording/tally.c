/* SPDX-License-Identifier: MIT */
#include "recording/tally.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "recording/python_frames.h"
#include "util/seed.h"

/* A sample is known by a 128-bit hash of all that its stack depends on. */
struct tally_entry {
	XXH128_hash_t hash;
	uint64_t count; /* of samples, since the last flush */
	uint64_t ns;
	unsigned holders;
	struct place place;
	uint32_t node; /* once it is named */
	bool has_unnamed;
	bool lacks_line;
	bool has_no_place; /* its process ended in an earlier profile */
	struct sample_record sample;
	/* The sample's frames, except that the Python ones have become frames of the profile and then anchors. */
	uint32_t frames[] __attribute__((aligned(8)));
};

#define FRAME_MEMOS 2048
#define PLACE_MEMOS 64

/* Distinct samples share most of their frames, and their threads. */
struct memos {
	struct frame_memo {
		uint64_t code;
		int32_t offset;
		uint32_t frame;
	} frames[FRAME_MEMOS];
	struct place_memo {
		uint64_t image;
		uint32_t tid;
		uint8_t activity;
		uint8_t holds_gil;
		struct place place;
	} places[PLACE_MEMOS];
};

struct tally {
	const struct stack_namer *namer;
	struct counters *counters;
	const struct places *places;
	uint64_t seed;
	GHashTable *entries;
	GPtrArray *unnamed_spans; /* the entries of the timeline's last spans */
	size_t bytes;
	struct memos memos; /* of the current profile */
};

static guint short_hash(const void *hash)
{
	return ((const XXH128_hash_t *)hash)->low64;
}

static gboolean equal_hashes(const void *a, const void *b)
{
	return XXH128_isEqual(*(const XXH128_hash_t *)a, *(const XXH128_hash_t *)b);
}

struct tally *tally__new(const struct stack_namer *namer, const struct places *places, struct counters *counters)
{
	struct tally *tally = g_new(struct tally, 1);

	*tally = (struct tally){
		.namer = namer,
		.counters = counters,
		.places = places,
		.seed = random_seed(),
		.unnamed_spans = g_ptr_array_new(),
		.entries = g_hash_table_new_full(short_hash, equal_hashes, g_free, NULL),
	};
	return tally;
}

void tally__free(struct tally *tally)
{
	if (!tally)
		return;
	g_hash_table_unref(tally->entries);
	g_ptr_array_unref(tally->unnamed_spans);
	g_free(tally);
}

static XXH128_hash_t hash_of(const struct tally *tally, const struct sample_record *sample, size_t size)
{
	struct sample_record head;

	memcpy(&head, sample, sizeof(head));
	head.time_ns = head.interval_ns = head.wait_site = 0;
	if (!places__tell_threads_apart(tally->places)) {
		head.header.tid = 0;
		head.pthread = 0;
		memset(head.thread_name, 0, sizeof(head.thread_name));
	}
	return XXH3_128bits_withSeed(sample + 1, size - sizeof(*sample),
				     XXH3_64bits_withSeed(&head, sizeof(head), tally->seed));
}

static uint32_t name_frame(struct tally *tally, const struct code_cache *codes, const struct python_frame *python,
			   bool *has_unnamed)
{
	struct frame_memo *memo = &tally->memos.frames[(python->code + (uint32_t)python->offset) % FRAME_MEMOS];
	bool is_unnamed = false;
	uint32_t frame;

	if (memo->code && memo->code == python->code && memo->offset == python->offset)
		return memo->frame;
	frame = python_frames__name(tally->namer->profile, codes, python, tally->namer->no_lines, &is_unnamed);
	if (is_unnamed)
		*has_unnamed = true;
	else
		*memo = (struct frame_memo){.code = python->code, .offset = python->offset, .frame = frame};
	return frame;
}

/* Returns false if the sample's process is not known. */
static bool find_place(struct tally *tally, const struct sample_record *sample, struct place *place)
{
	const struct record_header *header = &sample->header;
	struct place_memo *memo = &tally->memos.places[(2 * header->tid + sample->holds_gil) % PLACE_MEMOS];

	if (memo->image == header->image && memo->tid == header->tid && memo->activity == sample->activity &&
	    memo->holds_gil == sample->holds_gil && images__find(tally->places->images, header->image)) {
		*place = memo->place;
		return true;
	}
	if (!places__find(tally->places, tally->namer->profile, sample, place))
		return false;
	*memo = (struct place_memo){header->image, header->tid, sample->activity, sample->holds_gil, *place};
	return true;
}

static struct tally_entry *new_entry(struct tally *tally, const struct sample_record *sample, size_t size,
				     const struct code_cache *codes)
{
	const struct python_frame *python = (const struct python_frame *)(sample + 1);
	size_t depth = sample->python_depth;
	size_t rest = size - sizeof(*sample) - depth * sizeof(*python);
	size_t bytes = sizeof(struct tally_entry) + 2 * depth * sizeof(uint32_t) + rest;
	struct tally_entry *entry = g_malloc(bytes);

	*entry = (struct tally_entry){.sample = *sample};
	for (size_t i = 0; i < depth; i++) {
		entry->frames[i] = name_frame(tally, codes, &python[i], &entry->has_unnamed);
		entry->frames[depth + i] = python[i].anchor;
		entry->lacks_line |= python[i].offset == OFFSET_UNKNOWN;
	}
	memcpy(&entry->frames[2 * depth], python + depth, rest);
	tally->bytes += bytes;
	return entry;
}

struct tally_entry *tally__enter(struct tally *tally, const struct sample_record *sample, size_t size,
				 const struct code_cache *codes)
{
	XXH128_hash_t hash = hash_of(tally, sample, size);
	struct tally_entry *entry = g_hash_table_lookup(tally->entries, &hash);
	struct place place;

	places__meet_thread(tally->places, tally->namer->profile, sample);
	if (!entry) {
		if (!find_place(tally, sample, &place))
			return NULL;
		entry = new_entry(tally, sample, size, codes);
		entry->hash = hash;
		entry->place = place;
		g_hash_table_add(tally->entries, entry);
	}
	entry->count++;
	return entry;
}

void tally__add_time(struct tally_entry *entry, uint64_t ns)
{
	entry->ns += ns;
}

void tally__add_span(struct tally *tally, const struct tally_entry *entry, const struct sample_record *sample,
		     struct span span)
{
	struct timeline *timeline = tally->namer->profile->timeline;

	if (!places__find_thread(tally->places, timeline, &sample->header, sample->thread_name, &span.thread))
		timeline->dropped++;
	else if (timeline__add(timeline, &span))
		g_ptr_array_add(tally->unnamed_spans, (void *)entry);
}

void tally__hold(struct tally_entry *entry)
{
	entry->holders++;
}

void tally__release(struct tally_entry *entry)
{
	entry->holders--;
}

bool tally__is_full(const struct tally *tally)
{
	return tally->bytes > MAX_TALLY_BYTES;
}

static void name_entry(void *key, G_GNUC_UNUSED void *value, void *context)
{
	const struct tally *tally = context;
	struct profile *profile = tally->namer->profile;
	struct tally_entry *entry = key;
	size_t depth = entry->sample.python_depth;
	const uint64_t *kernel = (const uint64_t *)&entry->frames[2 * depth];
	struct raw_stack raw = {
		.sample = &entry->sample,
		.python = entry->frames,
		.anchors = &entry->frames[depth],
		.kernel = kernel,
		.native = (const struct native_frame *)(kernel + entry->sample.kernel_depth),
	};

	if (!entry->ns || entry->has_no_place)
		return;
	raw.cython = (const struct cython_frame *)(raw.native + entry->sample.native_depth);
	entry->node = stack__intern(tally->namer, &raw, entry->place.root, entry->count, tally->counters);
	profile__add_labelled(profile, entry->node, entry->place.labels,
			      MAX((entry->ns + profile->period_ns / 2) / profile->period_ns, 1));
	if (entry->has_unnamed)
		tally->counters->of[COUNT_samples_unnamed] += entry->count;
	if (entry->lacks_line)
		tally->counters->of[COUNT_samples_without_line] += entry->count;
	entry->count = entry->ns = 0;
}

static gboolean is_unheld(void *entry, G_GNUC_UNUSED void *value, G_GNUC_UNUSED void *context)
{
	return !((struct tally_entry *)entry)->holders;
}

void tally__flush(struct tally *tally)
{
	const struct timeline *timeline = tally->namer->profile->timeline;
	GPtrArray *unnamed = tally->unnamed_spans;

	g_hash_table_foreach(tally->entries, name_entry, tally);
	for (unsigned i = 0; i < unnamed->len; i++)
		g_array_index(timeline->spans, struct span, timeline->spans->len - unnamed->len + i).node =
			((const struct tally_entry *)unnamed->pdata[i])->node;
	g_ptr_array_set_size(unnamed, 0);
	g_hash_table_foreach_remove(tally->entries, is_unheld, NULL);
	tally->bytes = 0;
}

void tally__leave_profile(struct tally *tally, const struct profile *old)
{
	struct profile *profile = tally->namer->profile;
	struct tally_entry *entry;
	GHashTableIter entries;

	memset(&tally->memos, 0, sizeof(tally->memos));
	for (g_hash_table_iter_init(&entries, tally->entries);
	     g_hash_table_iter_next(&entries, (void **)&entry, NULL);) {
		for (unsigned i = 0; i < entry->sample.python_depth; i++) {
			const struct frame *frame = profile__frame(old, entry->frames[i]);

			entry->frames[i] =
				profile__intern(profile, profile__function(old, frame->function), frame->line);
		}
		entry->has_no_place = !places__find(tally->places, profile, &entry->sample, &entry->place);
	}
}
