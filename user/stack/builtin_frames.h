/* SPDX-License-Identifier: MIT */
/* Puts a builtin's Python name in place of the C functions that implement it. */
#pragma once

#include "stack/open_calls.h"

/*
 * Returns the builtin's frame in the profile, for the caller to add. Unless all frames are wanted, this first removes
 * from the end of `frames` the builtin's own C function if `has_frame` says that it is there, and then the functions
 * that their symbols show to be its parts. The builtin gets the line of the innermost of those.
 */
uint32_t builtin_frames__intern(const struct stack_namer *namer, struct named_frames *frames,
				const struct builtin *builtin, const struct module *module, bool has_frame);
