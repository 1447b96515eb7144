/* SPDX-License-Identifier: MIT */
/* Merges the open Cython calls that the uprobes know of with a sample's named frames, which may have some of them. */
#pragma once

#include "stack/interleave.h"
#include "stack/stack.h"

#define NOT_NATIVE UINT32_MAX

struct named_frame {
	uint32_t frame;
	uint32_t python_callees; /* how many Python frames are further in; at a root marker, more than there are */
	uint32_t native;         /* the index of the native frame that it comes from */
	bool is_python;
};

/* With all other frames this stays well under MAX_INPUT_DEPTH, so krait can read what it has written. */
#define MAX_INLINED_FRAMES 4096

/* Innermost first. The one is for a marker of waiting. */
struct named_frames {
	unsigned count;
	struct named_frame of[1 + MAX_KERNEL_FRAMES + MAX_STACK_STEPS + MAX_INLINED_FRAMES + MAX_CYTHON_FRAMES];
};

void open_calls__merge(const struct stack_namer *namer, const struct raw_stack *raw, struct named_frames *frames);
