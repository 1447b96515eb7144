/* SPDX-License-Identifier: MIT */
/*
 * Ranks the user's own code (own_code.h) by total time.
 *
 * By total time alone, <module>, main() and each middleware would come before the function that does the work. So a
 * line is said to pass its time on if most of that is in other functions of the user's. A function does the work, and
 * is ranked, if at least a quarter of its total is on its other lines or in the libraries that they call. The rest are
 * mere callers.
 */
#pragma once

#include "profile/profile.h"

struct own_total {
	uint32_t function;
	int32_t line; /* 0 if there is none */
	uint64_t total;
	uint64_t line_total;
	uint64_t weight; /* what the rows are sorted by */
};

/* Both are arrays of struct own_total. */
struct own_totals {
	/* The functions that do the work, by total. Each has its line with the most total time that is not passed on.
	 */
	GArray *workers;
	/* The lines of mere callers, by the time for which each was the innermost of them in a stack. */
	GArray *callers;
};

/* `is_own` is indexed by function. */
struct own_totals *own_totals__new(const struct profile *profile, const bool *is_own);
void own_totals__free(struct own_totals *totals);
DEFINE_AUTO_FREE(own_totals, own_totals__free)
