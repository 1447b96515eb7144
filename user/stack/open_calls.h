/* SPDX-License-Identifier: MIT */
/* Merges the open Cython calls that the uprobes know of with a sample's named frames, which may have some of them. */
#pragma once

#include "stack/stack.h"

#define NOT_NATIVE UINT32_MAX

struct named_frame {
	uint32_t frame;
	uint32_t python_callees; /* how many Python frames are further in; at a root marker, more than there are */
	uint32_t native;         /* the index of the native frame that it comes from */
	bool is_python;
};

/* `frames` is an array of struct named_frame, innermost first. */
void open_calls__merge(const struct stack_namer *namer, const struct raw_stack *raw, GArray *frames);
