/* SPDX-License-Identifier: MIT */
#include "recording/recorder.h"

#include "capture/tracing.h"
#include "native/probe_site.h"
#include "recording/call_results.h"
#include "recording/images.h"
#include "recording/libraries.h"
#include "recording/tally.h"

#define MAINTENANCES_PER_SWEEP 10

struct recorder {
	struct recorder_options options;
	struct capture *capture;
	uint64_t began_ns;
	struct catalog *catalog;
	struct discovery *discovery;
	struct code_cache *codes;
	struct images *images;
	struct places places;
	struct libraries *libraries; /* NULL if nothing needs them */
	struct stack_namer namer;
	struct tally *tally;
	struct subjects *subjects; /* these three only while tracing */
	struct traced_names *traced_names;
	struct call_tree *calls;
	struct counters counters;
	GArray *skipped;
	unsigned maintenances;
};

static void clear_skipped(void *skipped)
{
	g_free(((struct skipped_process *)skipped)->label);
}

static struct binary *binary_of(void *recorder, uint32_t file)
{
	return libraries__binary(((struct recorder *)recorder)->libraries, file);
}

static const char *kernel_symbol(void *recorder, uint64_t address)
{
	return capture__kernel_symbol(((struct recorder *)recorder)->capture, address);
}

static uint32_t traced_frame(void *context, uint64_t function)
{
	struct recorder *recorder = context;
	const struct traced_name *name = traced_names__find(recorder->traced_names, function);

	/* A sample's line is the one that is running, which is not known. But it is all that tells namesakes apart. */
	return profile__intern(recorder->namer.profile, &name->function, name->is_qualified ? 0 : name->first_line);
}

static void prepare_tracing(struct recorder *recorder)
{
	recorder->subjects = subjects__new(recorder->capture, recorder->discovery, recorder->libraries,
					   &recorder->counters, recorder->options.arm);
	recorder->traced_names = traced_names__new(recorder->capture, recorder->codes, recorder->libraries);
	recorder->calls = call_tree__new(recorder->capture, recorder->codes, &recorder->places, &recorder->counters,
					 recorder->options.no_lines);
}

struct recorder *recorder__new(struct capture *capture, const struct recorder_options *options)
{
	enum service_detail detail = options->labels                    ? SERVICE_ALL
				     : options->grouping & BY_CONTAINER ? SERVICE_CGROUP
									: SERVICE_NOTHING;
	struct recorder *recorder = g_new0(struct recorder, 1);

	recorder->options = *options;
	recorder->capture = capture;
	recorder->catalog = catalog__new();
	recorder->libraries = options->no_native && !options->tracing
				      ? NULL
				      : libraries__new(capture, &recorder->counters, !options->no_native);
	recorder->discovery = discovery__new(capture, recorder->catalog, recorder->libraries, &recorder->counters);
	recorder->codes = code_cache__new();
	recorder->images = images__new(recorder->codes, detail);
	recorder->places =
		(struct places){.images = recorder->images, .grouping = options->grouping, .labels = options->labels};
	recorder->skipped = g_array_new(FALSE, FALSE, sizeof(struct skipped_process));
	g_array_set_clear_func(recorder->skipped, clear_skipped);
	recorder->namer = (struct stack_namer){
		.all_frames = options->all_frames,
		.no_lines = options->no_lines,
		.keep_stale_frames = g_getenv("KRAIT_DEBUG_NO_GREENLET_CUT"),
		.context = recorder,
		.binary_of = binary_of,
		.kernel_symbol = kernel_symbol,
		.traced_frame = traced_frame,
	};
	recorder->tally = tally__new(&recorder->namer, recorder->codes, &recorder->places, &recorder->counters);
	if (options->tracing)
		prepare_tracing(recorder);
	return recorder;
}

void recorder__free(struct recorder *recorder)
{
	if (!recorder)
		return;
	subjects__free(recorder->subjects);
	call_tree__free(recorder->calls);
	traced_names__free(recorder->traced_names);
	tally__free(recorder->tally);
	libraries__free(recorder->libraries);
	images__free(recorder->images);
	code_cache__free(recorder->codes);
	discovery__free(recorder->discovery);
	catalog__free(recorder->catalog);
	g_array_unref(recorder->skipped);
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
	if (recorder->subjects)
		subjects__meet(recorder->subjects, image->pid);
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

static void add_to_timeline(struct recorder *recorder, const struct sample_record *sample)
{
	const struct profile *profile = recorder->namer.profile;
	uint64_t end_ns = sample->time_ns - MIN(sample->time_ns, recorder->began_ns);
	struct span span = {.start_ns = end_ns - MIN(end_ns, profile->period_ns),
			    .duration_ns = MIN(end_ns, profile->period_ns)};

	if (places__find_thread(&recorder->places, profile->timeline, &sample->header, sample->thread_name,
				&span.thread))
		tally__add_span(recorder->tally, &span);
	else
		profile->timeline->dropped++;
}

static void on_sample(struct recorder *recorder, const struct sample_record *sample, size_t size)
{
	if (!tally__add(recorder->tally, sample, size)) {
		count(recorder, COUNT_lost_process_unknown);
		return;
	}
	count(recorder, COUNT_samples);
	if (recorder->namer.profile->timeline)
		add_to_timeline(recorder, sample);
}

static void on_record(void *context, const struct record_header *record, size_t size)
{
	struct recorder *recorder = context;

	switch ((enum record_type)record->type) {
	case RECORD_FILE:
		discovery__answer(recorder->discovery, (const struct file_record *)record);
		break;
	case RECORD_NATIVE_FILE:
		libraries__answer(recorder->libraries, (const struct native_file_record *)record);
		break;
	case RECORD_PROCESS:
		on_process(recorder, (const struct process_record *)record);
		break;
	case RECORD_PROCESS_END:
		images__end(recorder->images, record->image);
		if (recorder->subjects)
			subjects__lose_image(recorder->subjects, (pid_t)record->pid);
		break;
	case RECORD_CODE:
		on_code(recorder, (const struct code_record *)record, size);
		break;
	case RECORD_SAMPLE:
		on_sample(recorder, (const struct sample_record *)record, size);
		break;
	case RECORD_FORK:
		subjects__meet(recorder->subjects, (pid_t)record->pid);
		break;
	case RECORD_THREAD_EXEC:
		subjects__lose_main_thread(recorder->subjects, (pid_t)record->pid);
		break;
	case RECORD_FUNCTION:
		traced_names__add(recorder->traced_names, (const struct function_record *)record);
		break;
	case RECORD_CALL_PATH:
		call_tree__add_path(recorder->calls, (const struct call_path_record *)record);
		break;
	case RECORD_CALL:
		call_tree__add_call(recorder->calls, (const struct call_record *)record);
		break;
	}
}

struct discovery *recorder__discovery(const struct recorder *recorder)
{
	return recorder->discovery;
}

struct subjects *recorder__subjects(const struct recorder *recorder)
{
	return recorder->subjects;
}

struct libraries *recorder__libraries(const struct recorder *recorder)
{
	return recorder->libraries;
}

static void flush(void *tally)
{
	tally__flush(tally);
}

void recorder__begin(struct recorder *recorder, struct profile *profile, uint64_t began_ns)
{
	recorder->namer.profile = profile;
	recorder->began_ns = began_ns;
	if (recorder->options.tracing >= TRACING_CALLS)
		call_tree__begin(recorder->calls, began_ns, recorder->options.tracing == TRACING_TIMELINE);
}

static void release_files(void *context)
{
	struct recorder *recorder = context;
	g_autoptr(GArray) pids = images__pids(recorder->images);

	libraries__sweep(recorder->libraries, pids);
}

void recorder__complete(struct recorder *recorder)
{
	struct ring *ring = capture__ring(recorder->capture);

	ring__drain(ring, on_record, recorder);
	ring__spool_during(ring, flush, recorder->tally);
	/* A trace's functions stay named by their files. */
	if (recorder->libraries && !recorder->options.tracing && libraries__is_sweep_due(recorder->libraries))
		ring__spool_during(ring, release_files, recorder);
}

bool recorder__drain(struct recorder *recorder)
{
	struct ring *ring = capture__ring(recorder->capture);
	bool is_empty = ring__drain(ring, on_record, recorder);

	if (recorder->subjects)
		subjects__serve(recorder->subjects);
	if (!tally__is_full(recorder->tally))
		return is_empty;
	ring__spool_during(ring, flush, recorder->tally);
	return false;
}

void recorder__maintain(struct recorder *recorder)
{
	capture__maintain(recorder->capture);
	discovery__maintain(recorder->discovery);
	if (++recorder->maintenances % MAINTENANCES_PER_SWEEP == 0)
		images__sweep(recorder->images);
	if (recorder->subjects) {
		subjects__maintain(recorder->subjects);
		call_tree__harvest(recorder->calls, false);
	}
}

static void finish_trace(struct recorder *recorder)
{
	struct profile *profile = recorder->namer.profile;
	bool is_slow = subjects__have_slow_probes(recorder->subjects);
	struct counters counters;

	call_tree__harvest(recorder->calls, true);
	call_results__fill(profile, recorder->calls, recorder->traced_names, &recorder->options.view);
	counters = recorder__counters(recorder);
	if (profile->timeline)
		profile->timeline->dropped = counters.of[COUNT_timeline_dropped];
	profile->calls->has_slow_probes = is_slow;
	profile->calls->program_ns = counters.of[COUNT_probes_ns] / MAX(counters.of[COUNT_events_timed], 1);
	profile->calls->trap_ns = tracing__time_trap(recorder->capture, is_slow ? probe_site__stepped_example
										: probe_site__emulated_example);
}

void recorder__finish(struct recorder *recorder)
{
	while (!recorder__drain(recorder))
		continue;
	if (recorder->subjects)
		subjects__finish(recorder->subjects);
	if (recorder->options.tracing >= TRACING_CALLS)
		finish_trace(recorder);
	tally__flush(recorder->tally);
	if (recorder->libraries)
		libraries__finish(recorder->libraries);
}

struct counters recorder__counters(const struct recorder *recorder)
{
	struct counters counters = recorder->counters;

	capture__add_counters(recorder->capture, &counters);
	if (recorder->libraries)
		libraries__add_counters(recorder->libraries, &counters);
	return counters;
}

const GArray *recorder__skipped(const struct recorder *recorder)
{
	return recorder->skipped;
}
