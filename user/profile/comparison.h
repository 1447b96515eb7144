/* SPDX-License-Identifier: MIT */
/*
 * A comparison is a profile that has an earlier one as its `base`. The two are called its sides. Lines and build ids
 * are left out, since a deployment changes them.
 */
#pragma once

#include "profile/profile.h"

/* Whether both profiles have what the basis needs: totals need their periods, and rates their durations too. */
bool comparison__allows(const struct profile *profile, const struct profile *base, enum basis basis);

/*
 * Copies two profiles, which must have samples of one type and allow the basis. Each side of the result has the stacks
 * of both under the same indexes. Free it with profile__free().
 */
struct profile *comparison__new(const struct profile *profile, const struct profile *base, enum basis basis);

/* Returns text such as "by totals, in seconds". Free it with g_free(). */
char *comparison__describe(const struct profile *profile);

/* Returns a sentence that says why the basis may mislead, or NULL. */
const char *comparison__caveat(const struct profile *profile);

/* Returns the unit of the comparison, such as "seconds" for totals or "cores" for rates; "" for shares. */
const char *comparison__unit(const struct profile *profile);

/* Returns what a value of 1 is in that unit, or as a share. `side` is the profile or its base. */
double comparison__scale(const struct profile *profile, const struct profile *side);

/* Returns how many runs a side's totals are the mean of. A side with COVERS_SPAN counts as one run. */
uint32_t comparison__runs(const struct profile *side);

/* The amounts are in the unit of the comparison. */
struct function_change {
	char *text; /* from function__short_text() */
	enum frame_kind kind;
	double base_self;
	double self;
	double base_total;
	double total;
};

/* Returns how much the total time has grown for TABLE_BY_TOTAL, and otherwise the self time. */
double function_change__growth(const struct function_change *change, enum table_order order);

/*
 * Returns an array of struct function_change: first what grew, then what shrank, each by the size of the change; or by
 * name. With `python_level`, the time in native and kernel functions counts as their Python caller's self time.
 */
GArray *comparison__changes(const struct profile *profile, bool python_level, enum table_order order);

/*
 * Returns a table from the function__path() of a file in `base` to some function of the same file in `now`. The match
 * is one to one: a path that both profiles have is left out, and so is a file with two equally good matches. The table
 * borrows from both profiles.
 */
GHashTable *moved_files__find(const struct profile *base, const struct profile *now);
