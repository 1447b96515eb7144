/* SPDX-License-Identifier: MIT */
/* Turns a raw stack into named frames: interleaves its halves, hides plumbing, and merges Cython's wrappers. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "counters.h"
#include "profile/profile.h"
#include "records.h"
#include "symbolize/binary.h"

#define MARKER_NO_PYTHON "[no Python frames]"
#define MARKER_PYTHON_MISSING "[Python frames missing]"
#define MARKER_TRUNCATED "[truncated]"
#define MARKER_TORN "[torn]"
#define MARKER_UNNAMED "[unnamed]"
#define MARKER_NATIVE_GAP "[native stack incomplete]"
#define MARKER_GREENLET "[greenlet]"
#define MARKER_EXIT "[process exit]"
#define MARKER_GIL_WAIT "[GIL wait]"
#define MARKER_CPU_WAIT "[CPU wait]"
#define MARKER_OFF_CPU "[off-CPU]"

/* A sample whose Python frames are named already, since their code objects do not last. Innermost first. */
struct raw_stack {
	const struct sample_record *sample;
	const uint32_t *python; /* frames of the profile */
	const uint32_t *anchors;
	const uint64_t *kernel;
	const struct native_frame *native;
	const struct cython_frame *cython;
};

struct stack_namer {
	struct profile *profile;
	bool all_frames;
	bool no_lines;
	bool marks_off_cpu; /* where running and waiting are in one profile */

	void *context;
	struct binary *(*binary_of)(void *context, uint32_t file); /* NULL for anonymous code and unknown files */
	const char *(*kernel_symbol)(void *context, uint64_t address);
	uint32_t (*traced_frame)(void *context, uint64_t function); /* a frame of the profile */
};

/* Returns the stack's node in the profile, under `root`. Adds `count` to the counters of its markers. */
uint32_t stack__intern(const struct stack_namer *namer, const struct raw_stack *raw, uint32_t root, uint64_t count,
		       struct counters *counters);

/* The profile's frame for a marker. */
uint32_t stack__marker(struct profile *profile, const char *marker);
