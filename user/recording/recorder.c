/* SPDX-License-Identifier: MIT */
#include "recording/recorder.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "process/container.h"
#include "recording/images.h"
#include "stack/stack.h"
#include "util/text.h"

#define STACK_MEMOS 16384
#define MAINTENANCES_PER_SWEEP 10

/* Spares a stack that was seen lately all naming. It is known by a 128-bit hash of the raw sample. */
struct stack_memo {
	XXH128_hash_t hash;
	uint32_t node;
};

struct recorder {
	struct recorder_options options;
	struct capture *capture;
	struct profile *profile;
	struct catalog *catalog;
	struct discovery *discovery;
	struct code_cache *codes;
	struct images *images;
	struct counters counters;
	GArray *skipped;
	GArray *frames;
	unsigned maintenances;
	uint64_t seed;
	struct stack_memo memos[STACK_MEMOS];
};

static void clear_skipped(void *skipped)
{
	g_free(((struct skipped_process *)skipped)->label);
}

struct recorder *recorder__new(struct capture *capture, struct profile *profile, const struct recorder_options *options)
{
	struct recorder *recorder = g_new0(struct recorder, 1);

	recorder->options = *options;
	recorder->capture = capture;
	recorder->profile = profile;
	recorder->catalog = catalog__new();
	recorder->discovery = discovery__new(capture, recorder->catalog, &recorder->counters);
	recorder->codes = code_cache__new();
	recorder->images = images__new(recorder->codes, options->grouping & BY_CONTAINER);
	recorder->skipped = g_array_new(FALSE, FALSE, sizeof(struct skipped_process));
	g_array_set_clear_func(recorder->skipped, clear_skipped);
	recorder->frames = g_array_new(FALSE, FALSE, sizeof(struct named_frame));
	recorder->seed = (uint64_t)g_random_int() << 32 | g_random_int();
	return recorder;
}

void recorder__free(struct recorder *recorder)
{
	if (!recorder)
		return;
	images__free(recorder->images);
	code_cache__free(recorder->codes);
	discovery__free(recorder->discovery);
	catalog__free(recorder->catalog);
	g_array_unref(recorder->skipped);
	g_array_unref(recorder->frames);
	g_free(recorder);
}

static void count(struct recorder *recorder, enum counter counter)
{
	recorder->counters.of[counter]++;
}

static void note_skipped(struct recorder *recorder, const struct image *image)
{
	struct skipped_process added = {.interpreter = image->origin.interpreter, .first_pid = image->pid, .count = 1};

	for (unsigned i = 0; i < recorder->skipped->len; i++) {
		struct skipped_process *known = &g_array_index(recorder->skipped, struct skipped_process, i);

		if (known->interpreter == added.interpreter) {
			known->count++;
			return;
		}
	}
	added.label = g_strdup(image->label);
	g_array_append_val(recorder->skipped, added);
}

static void on_process(struct recorder *recorder, const struct process_record *record)
{
	const struct interpreter *interpreter = catalog__by_id(recorder->catalog, record->interpreter);
	const struct image *image;

	if (!interpreter)
		return;
	image = images__begin(recorder->images, record, interpreter);
	if (interpreter__is_supported(interpreter))
		count(recorder, COUNT_processes);
	else
		note_skipped(recorder, image);
}

static void on_code(struct recorder *recorder, const struct code_record *record, size_t size)
{
	struct image *image = images__find(recorder->images, record->header.image);
	struct code code;

	if (!image)
		return;
	count(recorder, COUNT_codes_copied);
	if (code__decode(&code, record, size, &image->origin))
		count(recorder, COUNT_codes_fetched);
	if (!code_cache__put(recorder->codes, record->slot, record->id, &code, &image->codes)->lines)
		count(recorder, COUNT_codes_without_lines);
}

static uint32_t descend(struct recorder *recorder, uint32_t parent, const struct function *function, int32_t line)
{
	struct profile *profile = recorder->profile;
	uint32_t index = profile__intern_function(profile, function->kind, function->name, function->file);

	return profile__intern_node(profile, parent, profile__intern_frame(profile, index, line));
}

/* Frees `name`. */
static uint32_t descend_to_group(struct recorder *recorder, uint32_t parent, char *name)
{
	g_autofree char *owned = name;

	return descend(recorder, parent, &(struct function){.kind = KIND_PROCESS, .name = owned, .file = ""}, 0);
}

static uint32_t root_of(struct recorder *recorder, const struct image *image, const struct sample_record *sample)
{
	uint32_t node = descend_to_group(recorder, NO_NODE, g_strdup(image->label));
	unsigned grouping = recorder->options.grouping;

	if (grouping & BY_CONTAINER)
		node = descend_to_group(recorder, node,
					image->container ? g_strdup_printf("container %.*s", SHORT_CONTAINER_ID_DIGITS,
									   image->container)
							 : g_strdup("no container"));
	if (grouping & BY_PID)
		node = descend_to_group(recorder, node, g_strdup_printf("pid %d", image->pid));
	if (grouping & BY_THREAD) {
		g_autofree char *name =
			text__from_bytes(sample->thread_name, strnlen(sample->thread_name, THREAD_NAME_BYTES));

		node = descend_to_group(recorder, node, g_strdup_printf("thread %u (%s)", sample->header.tid, name));
	}
	return node;
}

/* Of everything in the sample that its stack depends on. */
static XXH128_hash_t hash_sample(const struct recorder *recorder, const struct sample_record *sample, size_t size)
{
	struct sample_record head = {.header.image = sample->header.image, .python_end = sample->python_end};

	if (recorder->options.grouping & BY_THREAD) {
		head.header.tid = sample->header.tid;
		memcpy(head.thread_name, sample->thread_name, sizeof(head.thread_name));
	}
	return XXH3_128bits_withSeed(sample + 1, size - sizeof(*sample),
				     XXH3_64bits_withSeed(&head, sizeof(head), recorder->seed));
}

/* Returns NO_NODE if the sample's process is not known. */
static uint32_t node_of(struct recorder *recorder, const struct sample_record *sample, size_t size)
{
	XXH128_hash_t hash = hash_sample(recorder, sample, size);
	struct stack_memo *memo = &recorder->memos[hash.low64 % STACK_MEMOS];
	const struct image *image;
	bool all_named;
	uint32_t node;

	if (XXH128_isEqual(memo->hash, hash))
		return memo->node;
	image = images__find(recorder->images, sample->header.image);
	if (!image)
		return NO_NODE;

	g_array_set_size(recorder->frames, 0);
	all_named = stack__name(sample, recorder->codes, recorder->frames);
	node = root_of(recorder, image, sample);
	for (unsigned i = 0; i < recorder->frames->len; i++) {
		const struct named_frame *frame = &g_array_index(recorder->frames, struct named_frame, i);

		node = descend(recorder, node, &frame->function, recorder->options.no_lines ? 0 : frame->line);
	}
	if (all_named)
		*memo = (struct stack_memo){.hash = hash, .node = node};
	else
		count(recorder, COUNT_samples_unnamed);
	return node;
}

static void on_sample(struct recorder *recorder, const struct sample_record *sample, size_t size)
{
	static const enum counter tears[] = {
		[CHAIN_CYCLE] = COUNT_torn_cycle,
		[CHAIN_CUT] = COUNT_torn_cut,
		[CHAIN_BAD_FRAME] = COUNT_torn_bad_frame,
		[CHAIN_UNREADABLE] = COUNT_torn_unreadable,
		[CHAIN_THREAD_LIST] = COUNT_torn_thread_list,
	};
	uint32_t node = node_of(recorder, sample, size);

	if (node == NO_NODE) {
		count(recorder, COUNT_lost_process_unknown);
		return;
	}
	profile__add(recorder->profile, node, 1);
	count(recorder, COUNT_samples);
	if (sample__is_torn(sample)) {
		count(recorder, COUNT_samples_torn);
		count(recorder, tears[sample->python_end]);
	} else if (sample->python_end == CHAIN_TRUNCATED) {
		count(recorder, COUNT_samples_truncated);
	} else if (!sample->python_depth) {
		count(recorder, COUNT_samples_no_python);
	}
}

static void on_record(void *context, const struct record_header *record, size_t size)
{
	struct recorder *recorder = context;

	switch ((enum record_type)record->type) {
	case RECORD_FILE:
		discovery__answer(recorder->discovery, (const struct file_record *)record);
		break;
	case RECORD_PROCESS:
		on_process(recorder, (const struct process_record *)record);
		break;
	case RECORD_PROCESS_END:
		images__end(recorder->images, record->image);
		break;
	case RECORD_CODE:
		on_code(recorder, (const struct code_record *)record, size);
		break;
	case RECORD_SAMPLE:
		on_sample(recorder, (const struct sample_record *)record, size);
		break;
	}
}

struct discovery *recorder__discovery(const struct recorder *recorder)
{
	return recorder->discovery;
}

bool recorder__drain(struct recorder *recorder)
{
	return capture__drain(recorder->capture, on_record, recorder);
}

void recorder__maintain(struct recorder *recorder)
{
	capture__maintain(recorder->capture);
	discovery__maintain(recorder->discovery);
	if (++recorder->maintenances % MAINTENANCES_PER_SWEEP == 0)
		images__sweep(recorder->images);
}

struct counters recorder__counters(const struct recorder *recorder)
{
	struct counters counters = recorder->counters;

	capture__add_counters(recorder->capture, &counters);
	return counters;
}

const GArray *recorder__skipped(const struct recorder *recorder)
{
	return recorder->skipped;
}
