/* SPDX-License-Identifier: MIT */
/* Finds the source files that two profiles have under different paths: in two checkouts, releases or virtualenvs. */
#pragma once

#include "profile/profile.h"

/*
 * Returns a table from the function__path() of a file in `base` to some function of the same file in `now`. The match
 * is one to one: a path that both profiles have is left out, and so is a file with two equally good matches. The table
 * borrows from both profiles.
 */
GHashTable *moved_files__find(const struct profile *base, const struct profile *now);
