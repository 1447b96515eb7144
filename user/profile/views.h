/* SPDX-License-Identifier: MIT */
/* Coarser copies of a profile, with the same total. A view has no labels, and its native frames no line or build id. */
#pragma once

#include "profile/profile.h"

/* All zeros keeps apart just the frames whose text differs. */
struct view_options {
	bool drop_lines;
	/* The time of native and kernel frames goes to the caller. So does a marker's, unless it is a root or marks
	 * work. */
	bool drop_native;
	bool drop_values;  /* only the stacks are copied */
	GHashTable *moved; /* NULL, or source files to rename, from moved_files__find() */
};

/* Adds the profile to `view`, or to a new one if that is NULL. Returns the view; free it with profile__free(). */
struct profile *views__add(struct profile *view, const struct profile *profile, struct view_options options);
