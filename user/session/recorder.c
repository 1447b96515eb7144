/* SPDX-License-Identifier: MIT */
#include "session/recorder.h"

#include "collect/aggregator.h"
#include "collect/call_results.h"
#include "collect/thread_dump.h"
#include "collect/waits.h"
#include "native/probe_site.h"
#include "profile/filter.h"
#include "source/bpf/sweeps.h"
#include "source/bpf/tracing.h"
#include "targets/images.h"
#include "targets/libraries.h"
#include "targets/sleepers.h"
#include "util/clock.h"

#define MAINTENANCES_PER_SWEEP 10

struct recorder {
	struct recorder_options options;
	struct capture *capture;
	uint64_t began_ns;
	struct catalog *catalog;
	struct discovery *discovery;
	struct code_cache *codes;
	struct images *images;
	struct sample_labels places;
	struct libraries *libraries; /* NULL if nothing needs them */
	struct stack_namer namer;
	struct aggregator *aggregator;
	struct waits *waits; /* at most one of these two, and none in the mode cpu */
	struct thread_dump *moment;
	struct tracees *tracees; /* these three only while tracing */
	struct traced_names *traced_names;
	struct call_tree *calls;
	struct counters counters;
	GArray *skipped;
	unsigned maintenances;
	double ns_without_gil; /* that --gil left out of the profiles before this one */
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
	recorder->tracees = tracees__new(recorder->capture, recorder->discovery, recorder->libraries,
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
	recorder->libraries =
		options->no_native && !options->tracing
			? NULL
			: libraries__new(capture, &recorder->counters, !options->no_native, options->max_dwarf_bytes);
	recorder->discovery = discovery__new(capture, recorder->catalog, recorder->libraries, &recorder->counters);
	recorder->codes = code_cache__new();
	recorder->images = images__new(recorder->codes, detail);
	recorder->places = (struct sample_labels){.images = recorder->images,
						  .grouping = options->grouping,
						  .labels = options->labels,
						  .labels_state = options->mode != MODE_CPU};
	recorder->skipped = g_array_new(FALSE, FALSE, sizeof(struct skipped_process));
	g_array_set_clear_func(recorder->skipped, clear_skipped);
	recorder->namer = (struct stack_namer){
		.all_frames = options->all_frames,
		.no_lines = options->no_lines,
		.marks_off_cpu = options->mode == MODE_WALL && !options->is_dump,
		.context = recorder,
		.binary_of = binary_of,
		.kernel_symbol = kernel_symbol,
		.traced_frame = traced_frame,
	};
	recorder->aggregator = aggregator__new(&recorder->namer, &recorder->places, &recorder->counters);
	if (options->is_dump)
		recorder->moment = thread_dump__new(recorder->aggregator);
	else if (options->mode != MODE_CPU)
		recorder->waits = waits__new(recorder->aggregator, &recorder->counters, options->gil_only);
	if (options->tracing)
		prepare_tracing(recorder);
	return recorder;
}

void recorder__free(struct recorder *recorder)
{
	if (!recorder)
		return;
	tracees__free(recorder->tracees);
	call_tree__free(recorder->calls);
	traced_names__free(recorder->traced_names);
	waits__free(recorder->waits);
	thread_dump__free(recorder->moment);
	aggregator__free(recorder->aggregator);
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

static void on_process(void *context, const struct process_record *record)
{
	struct recorder *recorder = context;
	const struct interpreter *interpreter = catalog__by_id(recorder->catalog, record->interpreter);
	const struct image *image;

	/* User space may have announced it, while the kernel's record was on its way. */
	if (!interpreter || images__find(recorder->images, record->header.image))
		return;
	image = images__begin(recorder->images, record, interpreter);
	if (interpreter__is_supported(interpreter))
		count(recorder, COUNT_processes);
	else
		note_skipped(recorder, image);
	if (recorder->tracees)
		tracees__meet(recorder->tracees, image->pid);
}

static void on_code(struct recorder *recorder, const struct code_record *record, size_t size)
{
	struct image *image = images__find(recorder->images, record->header.image);
	const struct interpreter *interpreter = catalog__by_id(recorder->catalog, record->interpreter);
	struct code code;

	if (!image || !interpreter)
		return;
	count(recorder, COUNT_codes_copied);
	if (code__decode(&code, record, size, interpreter, &image->origin))
		count(recorder, COUNT_codes_fetched);
	if (!code_cache__put(recorder->codes, record->slot, record->id, &code, &image->codes)->lines)
		count(recorder, COUNT_codes_without_lines);
}

static void on_tick(struct recorder *recorder, const struct sample_record *sample, size_t size)
{
	struct aggregator_entry *entry = aggregator__enter(recorder->aggregator, sample, size, recorder->codes);
	uint64_t end_ns = sample->time_ns - MIN(sample->time_ns, recorder->began_ns);
	uint64_t ns = MIN(end_ns, sample->interval_ns);

	count(recorder, entry ? COUNT_samples : COUNT_lost_process_unknown);
	if (!entry)
		return;
	aggregator__add_time(entry, recorder->options.tick_ns);
	if (recorder->namer.profile->timeline)
		aggregator__add_span(recorder->aggregator, entry, sample,
				     (struct span){.start_ns = end_ns - ns, .duration_ns = ns});
}

static void on_sample(struct recorder *recorder, const struct sample_record *sample, size_t size)
{
	if (recorder->moment)
		thread_dump__add_sample(recorder->moment, sample, size, recorder->codes);
	else if (sample->activity == ACTIVITY_RUNNING)
		on_tick(recorder, sample, size);
	else
		waits__add_stack(recorder->waits, sample, size, recorder->codes, 0);
}

static void on_sleeper(void *context, const struct sample_record *sample, size_t size, const struct code_cache *codes)
{
	struct recorder *recorder = context;

	if (recorder->moment)
		thread_dump__add_sleeper(recorder->moment, sample, size, codes, clock_ns(CLOCK_MONOTONIC));
	else
		waits__add_stack(recorder->waits, sample, size, codes, clock_ns(CLOCK_MONOTONIC));
}

static void on_wait(struct recorder *recorder, const struct record_header *record)
{
	if (record->type == RECORD_WAIT && recorder->moment)
		thread_dump__add_wait(recorder->moment, (const struct wait_record *)record);
	else if (record->type == RECORD_WAIT)
		waits__add_time(recorder->waits, (const struct wait_record *)record);
	else if (recorder->moment)
		thread_dump__end_thread(recorder->moment, record->tid);
	else
		waits__end_thread(recorder->waits, record->tid);
}

static void on_record(void *context, const struct record_header *record, size_t size)
{
	struct recorder *recorder = context;

	switch ((enum record_type)record->type) {
	case RECORD_FILE:
		/* The kernel would announce the process only at its next tick, and it may sleep until its first call.
		 */
		if (discovery__answer(recorder->discovery, (const struct file_record *)record) && recorder->tracees)
			tracees__meet(recorder->tracees, (pid_t)record->pid);
		break;
	case RECORD_NATIVE_FILE:
		libraries__answer(recorder->libraries, (const struct native_file_record *)record);
		break;
	case RECORD_PROCESS:
		on_process(recorder, (const struct process_record *)record);
		break;
	case RECORD_PROCESS_END:
		images__end(recorder->images, record->image);
		if (recorder->tracees)
			tracees__lose_image(recorder->tracees, (pid_t)record->pid);
		break;
	case RECORD_CODE:
		on_code(recorder, (const struct code_record *)record, size);
		break;
	case RECORD_SAMPLE:
		on_sample(recorder, (const struct sample_record *)record, size);
		break;
	case RECORD_WAIT:
	case RECORD_THREAD_END:
		on_wait(recorder, record);
		break;
	case RECORD_FORK:
		tracees__meet(recorder->tracees, (pid_t)record->pid);
		break;
	case RECORD_THREAD_EXEC:
		tracees__lose_main_thread(recorder->tracees, (pid_t)record->pid);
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

struct tracees *recorder__tracees(const struct recorder *recorder)
{
	return recorder->tracees;
}

struct libraries *recorder__libraries(const struct recorder *recorder)
{
	return recorder->libraries;
}

static void flush(void *aggregator)
{
	aggregator__flush(aggregator);
}

void recorder__begin(struct recorder *recorder, struct profile *profile, uint64_t began_ns)
{
	const struct profile *old = recorder->namer.profile;

	recorder->namer.profile = profile;
	recorder->began_ns = began_ns;
	profile->coverage = COVERS_SPAN;
	aggregator__leave_profile(recorder->aggregator, old);
	if (recorder->waits)
		waits__begin(recorder->waits, profile, began_ns);
	if (recorder->options.tracing >= TRACING_CALLS)
		call_tree__begin(recorder->calls, began_ns, recorder->options.tracing == TRACING_TIMELINE);
}

static void read_sleepers(struct recorder *recorder, enum iterator_pass sweep, uint64_t now_ns, const GArray *pids)
{
	struct sleepers sleepers = {
		.capture = recorder->capture,
		.discovery = recorder->discovery,
		.libraries = recorder->options.no_native ? NULL : recorder->libraries,
		.images = recorder->images,
		.context = recorder,
		.on_process = on_process,
		.on_stack = on_sleeper,
	};

	sleepers__read(&sleepers, sweep, now_ns, pids);
}

void recorder__meet_sleepers(struct recorder *recorder, const GArray *pids)
{
	if (recorder->waits)
		read_sleepers(recorder, PASS_START, recorder->began_ns, pids);
}

void recorder__list_threads(struct recorder *recorder, const GArray *pids)
{
	while (!recorder__drain(recorder))
		continue;
	read_sleepers(recorder, PASS_ALL_THREADS, clock_ns(CLOCK_MONOTONIC), pids);
}

bool recorder__has_every_thread(const struct recorder *recorder)
{
	return thread_dump__is_complete(recorder->moment);
}

void recorder__read_long_waits(struct recorder *recorder)
{
	if (!recorder->waits)
		return;
	/* Or the end of an earlier wait could be taken for that of the one that is read. */
	ring__drain(capture__ring(recorder->capture), on_record, recorder);
	read_sleepers(recorder, PASS_LONG_WAITS, clock_ns(CLOCK_MONOTONIC), NULL);
	waits__refresh_names(recorder->waits, &recorder->places, recorder->namer.profile, clock_ns(CLOCK_MONOTONIC));
}

void recorder__account_for_waits(struct recorder *recorder, uint64_t now_ns)
{
	if (recorder->waits)
		g_array_unref(sweeps__run(recorder->capture, PASS_WAIT_TIMES, now_ns));
}

static void release_files(void *context)
{
	struct recorder *recorder = context;
	g_autoptr(GArray) pids = images__pids(recorder->images);

	capture__forget_kernel_symbols(recorder->capture);
	libraries__sweep(recorder->libraries, pids);
}

static void note_gil_filter(struct recorder *recorder)
{
	struct profile *profile = recorder->namer.profile;
	struct counters counters;
	double ns;

	if (!recorder->options.gil_only)
		return;
	counters = recorder__counters(recorder);
	/* The written waits are an estimate, so this sum can fall a little. */
	ns = (double)(counters.of[COUNT_lost_without_gil] * recorder->options.tick_ns + counters.of[COUNT_wait_ns]) -
	     (double)(counters.of[COUNT_wait_ns_written] + counters.of[COUNT_wait_ns_lost]);
	ns = MAX(ns, recorder->ns_without_gil);
	filter__add(profile, FILTER_GIL);
	profile->filtered_out = (ns - recorder->ns_without_gil) / (double)profile->period;
	recorder->ns_without_gil = ns;
}

void recorder__complete(struct recorder *recorder)
{
	struct ring *ring = capture__ring(recorder->capture);

	ring__drain(ring, on_record, recorder);
	ring__spool_during(ring, flush, recorder->aggregator);
	note_gil_filter(recorder);
	/* A trace's functions stay named by their files. */
	if (!recorder->libraries || recorder->options.tracing)
		return;
	libraries__end_profile(recorder->libraries);
	if (libraries__is_sweep_due(recorder->libraries))
		ring__spool_during(ring, release_files, recorder);
}

bool recorder__drain(struct recorder *recorder)
{
	struct ring *ring = capture__ring(recorder->capture);
	bool is_empty = ring__drain(ring, on_record, recorder);

	if (recorder->tracees)
		tracees__serve(recorder->tracees);
	if (!aggregator__is_full(recorder->aggregator))
		return is_empty;
	ring__spool_during(ring, flush, recorder->aggregator);
	return false;
}

void recorder__maintain(struct recorder *recorder)
{
	capture__maintain(recorder->capture);
	discovery__maintain(recorder->discovery);
	if (++recorder->maintenances % MAINTENANCES_PER_SWEEP == 0) {
		images__sweep(recorder->images);
		if (recorder->waits)
			waits__sweep(recorder->waits, recorder->images);
	}
	recorder__read_long_waits(recorder);
	if (recorder->tracees) {
		tracees__maintain(recorder->tracees);
		call_tree__harvest(recorder->calls, false);
	}
}

static void finish_trace(struct recorder *recorder)
{
	struct profile *profile = recorder->namer.profile;
	bool is_slow = tracees__have_slow_probes(recorder->tracees);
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
	if (recorder->tracees)
		tracees__finish(recorder->tracees);
	if (recorder->options.tracing >= TRACING_CALLS)
		finish_trace(recorder);
	if (recorder->moment)
		thread_dump__finish(recorder->moment, recorder->namer.profile->period);
	aggregator__flush(recorder->aggregator);
	note_gil_filter(recorder);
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
