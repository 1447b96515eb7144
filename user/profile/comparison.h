/* SPDX-License-Identifier: MIT */
/* A profile beside an earlier one, its base. Lines and builds are left out, since a deployment changes them. */
#pragma once

#include "profile/profile.h"

/*
 * Returns a copy of `profile` that has a `base`. Both have the stacks of either, under the same indexes. The two must
 * be of one measure, and not empty.
 */
struct profile *comparison__new(const struct profile *profile, const struct profile *base);

/* Whether both sides give their period and duration. If not, each is taken as shares of its own total. */
bool comparison__is_in_cores(const struct profile *profile);

/* "cores"; for other time than the CPU's, "threads"; or "" for shares. */
const char *comparison__unit(const struct profile *profile);

/* What a value of 1 amounts to, in cores or as a share. `side` is the profile or its base. */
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
