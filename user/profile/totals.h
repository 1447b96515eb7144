/* SPDX-License-Identifier: MIT */
/* A profile summed by function. */
#pragma once

#include "profile/profile.h"

/* Of several equal lines, each of the two is the first. It is 0 if there is none. */
struct function_total {
	uint32_t function;
	int32_t hottest_line;  /* the line with the most self time */
	int32_t line_by_total; /* the line with the most total time */
	uint64_t self;
	uint64_t total; /* a stack counts once, however often the function is in it */
};

/*
 * Returns an array of struct function_total, sorted by self and then total time. Process frames are left out. So are
 * unnamed frames, whose time counts for their nearest named caller, unless the profile's table options list them.
 */
GArray *totals__by_function(const struct profile *profile);

/* Returns for each node the node whose self time its own counts as in that array. Free it with g_free(). */
uint32_t *totals__rows_of_nodes(const struct profile *profile);

/* The same array for another such choice: each entry is the node, one of its callers, or NO_NODE to leave it out. */
GArray *totals__by_rows(const struct profile *profile, const uint32_t *rows_of_nodes);

void totals__sort(GArray *totals, const struct profile *profile, enum table_order order);
