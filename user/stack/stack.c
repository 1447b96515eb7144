/* SPDX-License-Identifier: MIT */
#include "stack/stack.h"

#include <string.h>

#include "stack/interleave.h"
#include "stack/open_calls.h"

/* From 3.14, a build with clang has a function for each instruction of the eval loop. */
#define INSTRUCTION_PREFIX "_TAIL_CALL_"

/* Names the steps from the innermost outwards. */
struct naming {
	const struct stack_namer *namer;
	const struct raw_stack *raw;
	const struct native_shape *shapes;
	struct named_frames *frames;
	unsigned inlined;
	struct named_frame place;        /* of the step that is being named */
	bool is_outside_python;          /* a Python or Cython frame has been passed */
	const struct site_frame *callee; /* the last frame added, if the current one called it directly */
};

uint32_t stack__marker(struct profile *profile, const char *marker)
{
	return profile__intern(profile, &(struct function){.kind = KIND_MARKER, .name = marker, .file = ""}, 0);
}

static void add_frame(struct naming *naming, uint32_t frame)
{
	naming->place.frame = frame;
	g_assert(naming->frames->count < G_N_ELEMENTS(naming->frames->of));
	naming->frames->of[naming->frames->count++] = naming->place;
	naming->callee = NULL;
}

static void add_function(struct naming *naming, const struct function *function)
{
	add_frame(naming, profile__intern(naming->namer->profile, function, 0));
}

/* The frames within which a wait's stack was taken: the tracepoint, the switch, or the interrupt just after it. */
static bool is_part_of_switch(const char *name)
{
	static const char *const prefixes[] = {"bpf_",    "__bpf_",    "__traceiter_", "__switch_to", "finish_",
					       "sysvec_", "__sysvec_", "asm_sysvec_",  "_raw_spin_",  "raw_spin_"};

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		if (g_str_has_prefix(name, prefixes[i]))
			return true;
	}
	return strcmp(name, "unknown") == 0;
}

static void add_kernel_frames(struct naming *naming)
{
	bool is_in_tracepoint = naming->raw->sample->activity != ACTIVITY_RUNNING;

	for (unsigned i = 0; i < naming->raw->sample->kernel_depth; i++) {
		const char *name = naming->raw->kernel[i];

		is_in_tracepoint &= is_part_of_switch(name);
		if (!is_in_tracepoint)
			add_function(naming, &(struct function){.kind = KIND_KERNEL, .name = name, .file = ""});
	}
}

/* Returns the first step that is left to name. How the C library and the kernel wait for the GIL is of no interest. */
static unsigned add_leaf(struct naming *naming, const struct steps *steps)
{
	enum activity activity = naming->raw->sample->activity;
	const char *marker = activity == ACTIVITY_GIL_WAIT                                  ? MARKER_GIL_WAIT
			     : activity == ACTIVITY_RUNNABLE                                ? MARKER_CPU_WAIT
			     : activity != ACTIVITY_RUNNING && naming->namer->marks_off_cpu ? MARKER_OFF_CPU
											    : NULL;
	const struct step *step = steps->of;
	unsigned first = 0;

	if (marker)
		add_frame(naming, stack__marker(naming->namer->profile, marker));
	if (activity != ACTIVITY_GIL_WAIT || naming->namer->all_frames) {
		add_kernel_frames(naming);
		return 0;
	}
	while (first < steps->count && step[first].kind == STEP_NATIVE &&
	       naming->shapes[step[first].index].role == ROLE_STARTUP)
		first++;
	return first;
}

/*
 * One Cython function is a wrapper and one or two bodies, and a compiler may split off a part of any function. In a
 * recursion the same symbol comes again, or a wrapper.
 */
static bool continues_in(const struct site_frame *caller, const struct site_frame *callee)
{
	if (!callee || caller->symbol == callee->symbol || caller->function.kind != callee->function.kind ||
	    strcmp(caller->function.name, callee->function.name) != 0)
		return false;
	return callee->function.kind == KIND_CYTHON ? callee->cython != CYTHON_WRAPPER
						    : strstr(callee->symbol, ".part.") != NULL;
}

static void add_site(struct naming *naming, struct site *site)
{
	const struct stack_namer *namer = naming->namer;
	unsigned inlined = MIN(site->count - 1, MAX_INLINED_FRAMES - naming->inlined);

	if (!namer->all_frames && strncmp(site->frames[0].symbol, INSTRUCTION_PREFIX, strlen(INSTRUCTION_PREFIX)) == 0)
		return;
	naming->inlined += inlined;
	for (unsigned i = inlined + 1; i-- > 0;) {
		struct site_frame *frame = &site->frames[i];

		if (frame->cython == CYTHON_HELPER && !namer->all_frames)
			continue;
		if (!continues_in(frame, naming->callee))
			add_frame(naming, profile__intern_again(namer->profile, &frame->function,
								namer->no_lines ? 0 : frame->line, &frame->interned));
		naming->callee = frame;
		naming->is_outside_python |= frame->function.kind == KIND_CYTHON;
	}
}

static void add_native(struct naming *naming, const struct step *step)
{
	const struct native_frame *frame = &naming->raw->native[step->index];
	enum native_role role = naming->shapes[step->index].role;
	bool is_plumbing =
		step->kind == STEP_HOST || role == ROLE_EVAL || (role == ROLE_INTERPRETER && naming->is_outside_python);
	struct binary *binary = naming->raw->binaries[step->index];
	bool is_anonymous = frame->file == FILE_ANONYMOUS || frame->file == FILE_TRAMPOLINE;

	if (is_plumbing && !naming->namer->all_frames)
		naming->callee = NULL;
	else if (binary)
		/* The kernel makes a signal handler return to the very start of a function. */
		add_site(naming, binary__site(binary, frame->offset + frame->is_signal));
	else
		add_function(naming, &(struct function){.kind = KIND_NATIVE,
							.name = is_anonymous ? "generated code" : "unknown",
							.file = is_anonymous ? "anonymous memory" : "unknown file"});
}

/*
 * How a thread got to its first Python frame is the same for all, and would only push the Python frames off the
 * root. Returns the steps that remain without the C library's and the interpreter's frames there.
 */
static unsigned without_startup(const struct naming *naming, const struct steps *steps)
{
	unsigned count = steps->count;

	while (!naming->namer->all_frames && count) {
		const struct step *step = &steps->of[count - 1];
		/* The outermost of all is the program's entry point. */
		bool is_entry = count == steps->count;

		if (step->kind != STEP_NATIVE || !(is_entry || naming->shapes[step->index].role == ROLE_STARTUP ||
						   naming->shapes[step->index].role == ROLE_INTERPRETER))
			break;
		count--;
	}
	return count;
}

static void add_step(struct naming *naming, const struct step *step)
{
	static const char *const markers[] = {
		[STEP_NATIVE_GAP] = MARKER_NATIVE_GAP, [STEP_TORN] = MARKER_TORN,
		[STEP_TRUNCATED] = MARKER_TRUNCATED,   [STEP_NO_PYTHON] = MARKER_NO_PYTHON,
		[STEP_GREENLET] = MARKER_GREENLET,     [STEP_PYTHON_MISSING] = MARKER_PYTHON_MISSING,
	};

	naming->place.is_python = step->kind == STEP_PYTHON;
	naming->place.native = NOT_NATIVE;
	if (step->kind == STEP_PYTHON) {
		add_frame(naming, naming->raw->python[step->index]);
		naming->place.python_callees++;
		naming->is_outside_python = true;
	} else if (step->kind == STEP_NATIVE || step->kind == STEP_HOST) {
		naming->place.native = step->index;
		add_native(naming, step);
	} else {
		if (step->kind != STEP_NATIVE_GAP)
			naming->place.python_callees = UINT32_MAX;
		add_frame(naming, stack__marker(naming->namer->profile, markers[step->kind]));
	}
}

static void find_shapes(const struct raw_stack *raw, struct native_shape *shapes)
{
	for (unsigned i = 0; i < raw->sample->native_depth; i++) {
		const struct native_frame *frame = &raw->native[i];
		struct binary *binary = raw->binaries[i];
		bool is_caller = i > 0 && !raw->native[i - 1].is_signal;

		shapes[i] = (struct native_shape){
			.stack_pointer = frame->stack_pointer,
			.role = binary ? binary__role(binary, frame->offset) : ROLE_PLAIN,
			.is_trampoline = frame->file == FILE_TRAMPOLINE,
			.caller_is_guessed = frame->caller_by_fp &&
					     !(binary && binary__has_frame_pointer(binary, frame->offset, is_caller)),
		};
	}
}

static enum counter counter_of_gap(enum gap_reason gap, enum native_end end)
{
	if (gap == GAP_UNMATCHED)
		return COUNT_native_unmatched;
	if (gap == GAP_NO_ENTRY || end == NATIVE_NO_ENTRY)
		return COUNT_native_no_entry;
	return end == NATIVE_NO_TABLE   ? COUNT_native_no_table
	       : end == NATIVE_TOO_DEEP ? COUNT_native_too_deep
					: COUNT_native_failed;
}

static void count_markers(const struct sample_record *sample, struct interleaving result, const struct steps *steps,
			  uint64_t count, struct counters *counters)
{
	static const enum counter tears[] = {
		[CHAIN_CYCLE] = COUNT_torn_cycle,
		[CHAIN_CUT] = COUNT_torn_cut,
		[CHAIN_BAD_FRAME] = COUNT_torn_bad_frame,
		[CHAIN_UNREADABLE] = COUNT_torn_unreadable,
		[CHAIN_THREAD_LIST] = COUNT_torn_thread_list,
	};

	for (unsigned i = 0; i < steps->count; i++) {
		enum step_kind kind = steps->of[i].kind;

		if (kind == STEP_TORN) {
			counters->of[COUNT_samples_torn] += count;
			counters->of[tears[sample->python_end]] += count;
		} else if (kind == STEP_TRUNCATED) {
			counters->of[COUNT_samples_truncated] += count;
		} else if (kind == STEP_NO_PYTHON) {
			counters->of[COUNT_samples_no_python] += count;
		} else if (kind == STEP_PYTHON_MISSING) {
			counters->of[COUNT_samples_python_missing] += count;
		}
	}
	if (result.was_switching)
		counters->of[COUNT_samples_switching] += count;
	if (result.gap != GAP_NONE) {
		counters->of[COUNT_samples_native_incomplete] += count;
		counters->of[counter_of_gap(result.gap, sample->native_end)] += count;
	}
}

uint32_t stack__intern(const struct stack_namer *namer, const struct raw_stack *raw, uint32_t root, uint64_t count,
		       struct counters *counters)
{
	struct native_shape shapes[MAX_NATIVE_FRAMES];
	struct stack_shape shape = {
		.anchors = raw->anchors,
		.python_depth = raw->sample->python_depth,
		.python_end = raw->sample->python_end,
		.holds_gil = raw->sample->holds_gil,
		.native = shapes,
		.native_depth = raw->sample->native_depth,
		.native_end = raw->sample->native_end,
	};
	struct steps steps;
	struct named_frames frames;
	struct naming naming = {
		.namer = namer, .raw = raw, .shapes = shapes, .frames = &frames, .place.native = NOT_NATIVE};
	struct interleaving result;
	uint32_t node = root;

	frames.count = 0;
	if (raw->sample->python_end == CHAIN_EXITED) {
		add_kernel_frames(&naming);
		add_frame(&naming, stack__marker(namer->profile, MARKER_EXIT));
		counters->of[COUNT_samples_exiting] += count;
	} else {
		find_shapes(raw, shapes);
		result = interleave(&shape, &steps);
		count_markers(raw->sample, result, &steps, count, counters);
		for (unsigned i = add_leaf(&naming, &steps), end = without_startup(&naming, &steps); i < end; i++)
			add_step(&naming, &steps.of[i]);
		if (!result.was_switching)
			open_calls__merge(namer, raw, &frames);
	}
	for (unsigned i = frames.count; i-- > 0;)
		node = profile__intern_node(namer->profile, node, frames.of[i].frame);
	return node;
}
