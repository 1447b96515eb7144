/* SPDX-License-Identifier: MIT */
#include "collect/aggregator.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "collect/python_frames.h"
#include "collect/traced_names.h"
#include "profile/timeline.h"
#include "util/hash_table.h"
#include "util/seed.h"

#define MAX_AGGREGATOR_BYTES (32u << 20)

/* A sample is identified by a 128-bit hash of all that its stack depends on. */
struct aggregator_entry {
	XXH128_hash_t hash;
	uint64_t count; /* of samples, since the last flush */
	uint64_t ns;
	unsigned holders;
	struct attribution attribution;
	uint32_t node; /* once it is named */
	bool has_unnamed;
	bool lacks_line;
	bool is_orphan; /* Its process ended during an earlier profile. */
	struct sample_record sample;
	/* The Python frames, named at once since code objects do not last; their anchors; the other raw frames. */
	uint32_t frames[] __attribute__((aligned(8)));
};

#define CACHED_FRAMES 2048
#define CACHED_THREADS 64

/* Distinct samples share most of their frames and threads, so recent results for both are cached. */
struct caches {
	struct cached_frame {
		uint64_t code;
		int32_t offset;
		uint32_t frame;
	} frames[CACHED_FRAMES];
	struct cached_thread {
		uint64_t image;
		uint32_t tid;
		uint8_t activity;
		uint8_t holds_gil;
		struct attribution attribution;
	} threads[CACHED_THREADS];
};

struct aggregator {
	struct collection *collection;
	uint64_t seed;
	GHashTable *entries;
	GPtrArray *unnamed_spans; /* the entries of the timeline's last spans */
	size_t bytes;
	struct caches caches; /* of the current profile */
};

static gboolean equal_hashes(const void *a, const void *b)
{
	return XXH128_isEqual(*(const XXH128_hash_t *)a, *(const XXH128_hash_t *)b);
}

struct aggregator *aggregator__new(struct collection *collection)
{
	struct aggregator *aggregator = g_new(struct aggregator, 1);

	*aggregator = (struct aggregator){
		.collection = collection,
		.seed = random_seed(),
		.unnamed_spans = g_ptr_array_new(),
		.entries = g_hash_table_new_full(g_int64_hash, equal_hashes, g_free, NULL),
	};
	return aggregator;
}

void aggregator__free(struct aggregator *aggregator)
{
	g_hash_table_unref(aggregator->entries);
	g_ptr_array_unref(aggregator->unnamed_spans);
	g_free(aggregator);
}

static XXH128_hash_t hash_of(const struct aggregator *aggregator, const struct sample_record *sample, size_t size)
{
	struct sample_record head;

	memcpy(&head, sample, sizeof(head));
	head.time_ns = head.interval_ns = head.wait_site = 0;
	if (!sample_labels__separate_threads(aggregator->collection->options)) {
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
	struct cached_frame *cached =
		&aggregator->caches.frames[(python->code + (uint32_t)python->offset) % CACHED_FRAMES];
	bool is_unnamed = false;
	uint32_t frame;

	if (cached->code && cached->code == python->code && cached->offset == python->offset)
		return cached->frame;
	frame = python_frames__name(aggregator->collection->profile, codes, python,
				    aggregator->collection->options->no_lines, &is_unnamed);
	if (is_unnamed)
		*has_unnamed = true;
	else
		*cached = (struct cached_frame){.code = python->code, .offset = python->offset, .frame = frame};
	return frame;
}

/* Returns false if the sample's process is not known. */
static bool find_attribution(struct aggregator *aggregator, const struct sample_record *sample,
			     struct attribution *attribution)
{
	const struct record_header *header = &sample->header;
	struct cached_thread *cached =
		&aggregator->caches.threads[(2 * header->tid + sample->holds_gil) % CACHED_THREADS];

	if (cached->image == header->image && cached->tid == header->tid && cached->activity == sample->activity &&
	    cached->holds_gil == sample->holds_gil &&
	    processes__find(aggregator->collection->processes, header->image)) {
		*attribution = cached->attribution;
		return true;
	}
	if (!sample_labels__find(aggregator->collection, aggregator->collection->profile, sample, attribution))
		return false;
	*cached = (struct cached_thread){header->image, header->tid, sample->activity, sample->holds_gil, *attribution};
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

struct aggregator_entry *aggregator__enter(struct aggregator *aggregator, const struct raw_record *record)
{
	const struct sample_record *sample = (const struct sample_record *)record->header;
	XXH128_hash_t hash = hash_of(aggregator, sample, record->size);
	struct aggregator_entry *entry = g_hash_table_lookup(aggregator->entries, &hash);
	struct attribution attribution;

	sample_labels__name_thread(aggregator->collection, aggregator->collection->profile, sample);
	if (!entry) {
		if (!find_attribution(aggregator, sample, &attribution))
			return NULL;
		entry = new_entry(aggregator, sample, record->size, record->codes);
		entry->hash = hash;
		entry->attribution = attribution;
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
			  const struct sample_record *sample, uint64_t start_ns, uint64_t end_ns)
{
	const struct collection *collection = aggregator->collection;
	struct timeline *timeline = collection->profile->timeline;
	struct span span = {.start_ns = MAX(start_ns, collection->began_ns) - collection->began_ns,
			    .duration_ns = MAX(end_ns, collection->began_ns) - MAX(start_ns, collection->began_ns)};

	if (!sample_labels__find_track(collection, collection->profile, sample, &span.thread))
		timeline->dropped++;
	else if (timeline__add(timeline, &span))
		g_ptr_array_add(aggregator->unnamed_spans, (void *)entry);
}

struct aggregator_entry *aggregator__hold(struct aggregator_entry *entry)
{
	if (entry)
		entry->holders++;
	return entry;
}

void aggregator__release(struct aggregator_entry *entry)
{
	entry->holders--;
}

/* Looks up what the ids in the entry's raw frames stand for, and returns the node of its named stack. */
static uint32_t name_stack(const struct collection *collection, const struct aggregator_entry *entry)
{
	const struct sample_record *sample = &entry->sample;
	const uint64_t *kernel = (const uint64_t *)&entry->frames[2 * (size_t)sample->python_depth];
	const struct native_frame *native = (const struct native_frame *)(kernel + sample->kernel_depth);
	const char *kernel_names[MAX_KERNEL_FRAMES];
	struct binary *binaries[MAX_NATIVE_FRAMES];
	uint32_t cython_frames[MAX_CYTHON_FRAMES];
	struct raw_stack raw = {
		.sample = sample,
		.python = entry->frames,
		.anchors = &entry->frames[sample->python_depth],
		.kernel = kernel_names,
		.native = native,
		.binaries = binaries,
		.cython = (const struct cython_frame *)(native + sample->native_depth),
		.cython_frames = cython_frames,
	};
	struct stack_namer namer = {.profile = collection->profile,
				    .all_frames = collection->options->all_frames,
				    .no_lines = collection->options->no_lines,
				    .marks_off_cpu = collection->options->mode->marks_off_cpu};

	collection->source->type->name_kernel_frames(collection->source, kernel, sample->kernel_depth, kernel_names);
	for (unsigned i = 0; i < sample->native_depth; i++)
		binaries[i] = i && native[i].file == native[i - 1].file
				      ? binaries[i - 1]
				      : libraries__binary(collection->processes->libraries, native[i].file);
	for (unsigned i = 0; i < sample->cython_depth; i++)
		cython_frames[i] = traced_names__frame(collection, raw.cython[i].function, false);
	return stack__intern(&namer, &raw, entry->attribution.root, entry->count, collection->counters);
}

static void add_to_profile(const struct collection *collection, struct aggregator_entry *entry)
{
	struct profile *profile = collection->profile;

	entry->node = name_stack(collection, entry);
	profile__add_labelled(profile, entry->node, entry->attribution.labels,
			      MAX((entry->ns + profile->period / 2) / profile->period, 1));
	collection->counters->of[COUNT_samples_unnamed] += entry->has_unnamed ? entry->count : 0;
	collection->counters->of[COUNT_samples_without_line] += entry->lacks_line ? entry->count : 0;
	entry->count = entry->ns = 0;
}

void aggregator__flush(struct aggregator *aggregator)
{
	const struct timeline *timeline = aggregator->collection->profile->timeline;
	GPtrArray *unnamed = aggregator->unnamed_spans;
	struct aggregator_entry *entry;

	for (EACH_VALUE(entry, aggregator->entries)) {
		if (entry->ns && !entry->is_orphan)
			add_to_profile(aggregator->collection, entry);
	}
	for (unsigned i = 0; i < unnamed->len; i++)
		g_array_index(timeline->spans, struct span, timeline->spans->len - unnamed->len + i).node =
			((const struct aggregator_entry *)unnamed->pdata[i])->node;
	g_ptr_array_set_size(unnamed, 0);
	for (EACH_VALUE(entry, aggregator->entries)) {
		if (!entry->holders)
			REMOVE_THIS_VALUE(entry);
	}
	aggregator->bytes = 0;
}

bool aggregator__flush_if_full(struct aggregator *aggregator)
{
	if (aggregator->bytes <= MAX_AGGREGATOR_BYTES)
		return false;
	aggregator__flush(aggregator);
	return true;
}

void aggregator__leave_profile(struct aggregator *aggregator, const struct profile *old)
{
	struct profile *profile = aggregator->collection->profile;
	struct aggregator_entry *entry;

	memset(&aggregator->caches, 0, sizeof(aggregator->caches));
	for (EACH_VALUE(entry, aggregator->entries)) {
		for (unsigned i = 0; i < entry->sample.python_depth; i++) {
			const struct frame *frame = profile__frame(old, entry->frames[i]);

			entry->frames[i] =
				profile__intern(profile, profile__function(old, frame->function), frame->line);
		}
		entry->is_orphan =
			!sample_labels__find(aggregator->collection, profile, &entry->sample, &entry->attribution);
	}
}
