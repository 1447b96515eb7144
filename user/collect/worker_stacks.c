/* SPDX-License-Identifier: MIT */
#include "collect/worker_stacks.h"

#include "collect/native_threads.h"

/*
 * Returns the node of the caller's innermost Python frame. The native frames further in are left out, since they are
 * not known for every sample. Those between Python frames stay, so that the node is the one of the caller's own
 * samples.
 */
static uint32_t intern_caller(const struct collection *collection, const struct stack_namer *namer,
			      const struct sample_record *call, const uint32_t *python, uint32_t root)
{
	const struct python_frame *frames = (const struct python_frame *)(call + 1);
	struct sample_record sample = {.python_depth = call->python_depth, .python_end = call->python_end};
	struct binary *binaries[MAX_NATIVE_FRAMES];
	uint32_t anchors[MAX_PYTHON_FRAMES];
	struct raw_stack raw = {.sample = &sample, .python = python, .anchors = anchors, .binaries = binaries};
	struct counters uncounted = {0};

	for (unsigned i = 0; i < call->python_depth; i++)
		anchors[i] = frames[i].anchor;
	for (const struct native_frame *frame = native_frames_of(call);
	     frame < native_frames_of(call) + call->native_depth; frame++) {
		struct binary *binary = libraries__binary(collection->processes->libraries, frame->file);

		if (!raw.native && binary && binary__role(binary, frame->offset) == ROLE_EVAL)
			raw.native = frame;
		if (raw.native)
			binaries[sample.native_depth++] = binary;
	}
	sample.native_end = raw.native ? call->native_end : NATIVE_OFF;
	return stack__intern(namer, &raw, root, 0, &uncounted);
}

uint32_t worker_stacks__intern(const struct collection *collection, const struct worker *worker,
			       const struct stack_namer *namer, const struct raw_stack *raw, uint32_t root,
			       uint64_t count)
{
	const struct sample_record *call = workers__caller(collection->workers, worker);
	g_autofree char *name = call ? NULL : workers__name(collection->workers, worker, raw->sample);
	unsigned long long *counts = collection->counters->of, without_python = counts[COUNT_samples_no_python];
	struct sample_record sample = *raw->sample;
	struct raw_stack own = *raw;
	uint32_t node = call ? intern_caller(collection, namer, call, raw->python, root) : root;

	sample.python_depth = 0;
	own.sample = &sample;
	own.root_marker = name ?: MARKER_WORKERS;
	node = stack__intern(namer, &own, node, count, collection->counters);
	/* Each counter stands for one marker. */
	counts[call ? COUNT_samples_of_workers : COUNT_samples_of_libraries] +=
		counts[COUNT_samples_no_python] - without_python;
	counts[COUNT_samples_no_python] = without_python;
	return node;
}
