/* SPDX-License-Identifier: MIT */
/* A profile beside an earlier one, its base. Lines and builds are left out, since a deployment changes them. */
#pragma once

#include "profile/profile.h"

/* Whether both profiles give what that basis needs: totals their periods, and rates their durations too. */
bool comparison__allows(const struct profile *profile, const struct profile *base, enum basis basis);

/*
 * Returns a copy of `profile` that has a `base`. Both have the stacks of either, under the same indexes. The two must
 * be of one measure, not be empty, and allow the basis.
 */
struct profile *comparison__new(const struct profile *profile, const struct profile *base, enum basis basis);

/* What is compared, as "by totals, in seconds". */
const char *comparison__describe(const struct profile *profile);

/* A sentence that says why this basis may mislead, or NULL. */
const char *comparison__caveat(const struct profile *profile);

/* "seconds" for totals; for rates "cores", or "threads" for other time than the CPU's; and "" for shares. */
const char *comparison__unit(const struct profile *profile);

/* How many runs the totals of a side are the mean of. A span counts as one, however many files it is in. */
uint32_t comparison__runs(const struct profile *side);

/* What a value of 1 amounts to in that unit, or as a share. `side` is the profile or its base. */
double comparison__scale(const struct profile *profile, const struct profile *side);

/* Scaled amounts. */
struct function_change {
	char *text;
	enum frame_kind kind;
	double base_self;
	double self;
	double base_total;
	double total;
};

/*
 * An array of struct function_change: first what grew in self time, then what shrank, each by the size of the change.
 * At the Python level, the time in native and kernel functions is their Python caller's own.
 */
GArray *comparison__changes(const struct profile *profile, bool python_level);
