/* SPDX-License-Identifier: MIT */
/* A profile summed by function. */
#pragma once

#include "profile/profile.h"

struct function_total {
	uint32_t function;
	int32_t hottest_line; /* the line with the most self time, or the first of several; 0 if there is none */
	uint64_t self;
	uint64_t total; /* a stack counts once, however often the function is in it */
};

/* Returns an array of struct function_total, sorted by self and then total time. Process frames are left out. */
GArray *totals__by_function(const struct profile *profile);
