/* SPDX-License-Identifier: MIT */
/* Finds the source files that two profiles have under different paths: in two checkouts, releases or virtualenvs. */
#pragma once

#include "profile/profile.h"

/*
 * Returns a table from the function__path() of a file of `base` to a function of `now` that is in the same file. No two
 * files become one: a path that both profiles have is left alone, and so is a file with two equally good matches. The
 * table borrows from both profiles.
 */
GHashTable *moved_files__find(const struct profile *base, const struct profile *now);
