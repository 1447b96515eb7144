/* SPDX-License-Identifier: MIT */
/* Adds the Cython calls that uprobes saw start, and not end, to a sample's frames, unless those already show them. */
#pragma once

#include "stack/interleave.h"
#include "stack/stack.h"

#define NOT_NATIVE UINT32_MAX

struct named_frame {
	uint32_t frame;
	uint32_t python_callees; /* how many Python frames are further in; UINT32_MAX for a marker at the root */
	uint32_t native;         /* the index of the native frame that it comes from */
	bool is_python;
};

/* This keeps a whole stack well under MAX_INPUT_DEPTH, so that krait can read the files that it writes. */
#define MAX_INLINED_FRAMES 4096

/* A native frame can bring its own builtin, and one that jumped to it. */
#define MAX_BUILTIN_FRAMES (2 * MAX_NATIVE_FRAMES)

/* Innermost first. The extra frame is for the marker of a wait. */
struct named_frames {
	unsigned count;
	struct named_frame of[1 + MAX_KERNEL_FRAMES + MAX_STACK_STEPS + MAX_INLINED_FRAMES + MAX_BUILTIN_FRAMES +
			      MAX_CYTHON_FRAMES];
};

void open_calls__merge(const struct stack_namer *namer, const struct raw_stack *raw, struct named_frames *frames);
