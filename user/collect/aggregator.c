/* SPDX-License-Identifier: MIT */
#include "collect/aggregator.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "collect/python_frames.h"
#include "util/seed.h"

/* A sample is known by a 128-bit hash of all that its stack depends on. */
struct aggregator_entry {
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

struct aggregator {
	const struct stack_namer *namer;
	struct counters *counters;
	const struct sample_labels *places;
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

struct aggregator *aggregator__new(const struct stack_namer *namer, const struct sample_labels *places,
				   struct counters *counters)
{
	struct aggregator *aggregator = g_new(struct aggregator, 1);

	*aggregator = (struct aggregator){
		.namer = namer,
		.counters = counters,
		.places = places,
		.seed = random_seed(),
		.unnamed_spans = g_ptr_array_new(),
		.entries = g_hash_table_new_full(short_hash, equal_hashes, g_free, NULL),
	};
	return aggregator;
}

void aggregator__free(struct aggregator *aggregator)
{
	if (!aggregator)
		return;
	g_hash_table_unref(aggregator->entries);
	g_ptr_array_unref(aggregator->unnamed_spans);
	g_free(aggregator);
}

static XXH128_hash_t hash_of(const struct aggregator *aggregator, const struct sample_record *sample, size_t size)
{
	struct sample_record head;

	memcpy(&head, sample, sizeof(head));
	head.time_ns = head.interval_ns = head.wait_site = 0;
	if (!sample_labels__tell_threads_apart(aggregator->places)) {
		head.header.tid = 0;
		head.pthread = 0;
		memset(head.thread_name, 0, sizeof(head.thread_name));
	}
	return XXH3_128bits_withSeed(sample + 1, size - sizeof(*sample),
				     XXH3_64bits_withSeed(&head, sizeof(head), aggregator->seed));
}

static uint32_t name_frame(struct aggregator *aggregator, const struct code_cache *codes,
			   const struct python_frame *python, bool *has_unnamed)
{
	struct frame_memo *memo = &aggregator->memos.frames[(python->code + (uint32_t)python->offset) % FRAME_MEMOS];
	bool is_unnamed = false;
	uint32_t frame;

	if (memo->code && memo->code == python->code && memo->offset == python->offset)
		return memo->frame;
	frame = python_frames__name(aggregator->namer->profile, codes, python, aggregator->namer->no_lines,
				    &is_unnamed);
	if (is_unnamed)
		*has_unnamed = true;
	else
		*memo = (struct frame_memo){.code = python->code, .offset = python->offset, .frame = frame};
	return frame;
}

/* Returns false if the sample's process is not known. */
static bool find_place(struct aggregator *aggregator, const struct sample_record *sample, struct place *place)
{
	const struct record_header *header = &sample->header;
	struct place_memo *memo = &aggregator->memos.places[(2 * header->tid + sample->holds_gil) % PLACE_MEMOS];

	if (memo->image == header->image && memo->tid == header->tid && memo->activity == sample->activity &&
	    memo->holds_gil == sample->holds_gil && images__find(aggregator->places->images, header->image)) {
		*place = memo->place;
		return true;
	}
	if (!sample_labels__find(aggregator->places, aggregator->namer->profile, sample, place))
		return false;
	*memo = (struct place_memo){header->image, header->tid, sample->activity, sample->holds_gil, *place};
	return true;
}

static struct aggregator_entry *new_entry(struct aggregator *aggregator, const struct sample_record *sample,
					  size_t size, const struct code_cache *codes)
{
	const struct python_frame *python = (const struct python_frame *)(sample + 1);
	size_t depth = sample->python_depth;
	size_t rest = size - sizeof(*sample) - depth * sizeof(*python);
	size_t bytes = sizeof(struct aggregator_entry) + 2 * depth * sizeof(uint32_t) + rest;
	struct aggregator_entry *entry = g_malloc(bytes);

	*entry = (struct aggregator_entry){.sample = *sample};
	for (size_t i = 0; i < depth; i++) {
		entry->frames[i] = name_frame(aggregator, codes, &python[i], &entry->has_unnamed);
		entry->frames[depth + i] = python[i].anchor;
		entry->lacks_line |= python[i].offset == OFFSET_UNKNOWN;
	}
	memcpy(&entry->frames[2 * depth], python + depth, rest);
	aggregator->bytes += bytes;
	return entry;
}

struct aggregator_entry *aggregator__enter(struct aggregator *aggregator, const struct sample_record *sample,
					   size_t size, const struct code_cache *codes)
{
	XXH128_hash_t hash = hash_of(aggregator, sample, size);
	struct aggregator_entry *entry = g_hash_table_lookup(aggregator->entries, &hash);
	struct place place;

	sample_labels__meet_thread(aggregator->places, aggregator->namer->profile, sample);
	if (!entry) {
		if (!find_place(aggregator, sample, &place))
			return NULL;
		entry = new_entry(aggregator, sample, size, codes);
		entry->hash = hash;
		entry->place = place;
		g_hash_table_add(aggregator->entries, entry);
	}
	entry->count++;
	return entry;
}

void aggregator__add_time(struct aggregator_entry *entry, uint64_t ns)
{
	entry->ns += ns;
}

void aggregator__add_span(struct aggregator *aggregator, const struct aggregator_entry *entry,
			  const struct sample_record *sample, struct span span)
{
	struct timeline *timeline = aggregator->namer->profile->timeline;

	if (!sample_labels__find_thread(aggregator->places, timeline, &sample->header, sample->thread_name,
					&span.thread))
		timeline->dropped++;
	else if (timeline__add(timeline, &span))
		g_ptr_array_add(aggregator->unnamed_spans, (void *)entry);
}

void aggregator__hold(struct aggregator_entry *entry)
{
	entry->holders++;
}

void aggregator__release(struct aggregator_entry *entry)
{
	entry->holders--;
}

bool aggregator__is_full(const struct aggregator *aggregator)
{
	return aggregator->bytes > MAX_AGGREGATOR_BYTES;
}

static void name_entry(void *key, G_GNUC_UNUSED void *value, void *context)
{
	const struct aggregator *aggregator = context;
	struct profile *profile = aggregator->namer->profile;
	struct aggregator_entry *entry = key;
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
	entry->node = stack__intern(aggregator->namer, &raw, entry->place.root, entry->count, aggregator->counters);
	profile__add_labelled(profile, entry->node, entry->place.labels,
			      MAX((entry->ns + profile->period / 2) / profile->period, 1));
	if (entry->has_unnamed)
		aggregator->counters->of[COUNT_samples_unnamed] += entry->count;
	if (entry->lacks_line)
		aggregator->counters->of[COUNT_samples_without_line] += entry->count;
	entry->count = entry->ns = 0;
}

static gboolean is_unheld(void *entry, G_GNUC_UNUSED void *value, G_GNUC_UNUSED void *context)
{
	return !((struct aggregator_entry *)entry)->holders;
}

void aggregator__flush(struct aggregator *aggregator)
{
	const struct timeline *timeline = aggregator->namer->profile->timeline;
	GPtrArray *unnamed = aggregator->unnamed_spans;

	g_hash_table_foreach(aggregator->entries, name_entry, aggregator);
	for (unsigned i = 0; i < unnamed->len; i++)
		g_array_index(timeline->spans, struct span, timeline->spans->len - unnamed->len + i).node =
			((const struct aggregator_entry *)unnamed->pdata[i])->node;
	g_ptr_array_set_size(unnamed, 0);
	g_hash_table_foreach_remove(aggregator->entries, is_unheld, NULL);
	aggregator->bytes = 0;
}

void aggregator__leave_profile(struct aggregator *aggregator, const struct profile *old)
{
	struct profile *profile = aggregator->namer->profile;
	struct aggregator_entry *entry;
	GHashTableIter entries;

	memset(&aggregator->memos, 0, sizeof(aggregator->memos));
	for (g_hash_table_iter_init(&entries, aggregator->entries);
	     g_hash_table_iter_next(&entries, (void **)&entry, NULL);) {
		for (unsigned i = 0; i < entry->sample.python_depth; i++) {
			const struct frame *frame = profile__frame(old, entry->frames[i]);

			entry->frames[i] =
				profile__intern(profile, profile__function(old, frame->function), frame->line);
		}
		entry->has_no_place = !sample_labels__find(aggregator->places, profile, &entry->sample, &entry->place);
	}
}
