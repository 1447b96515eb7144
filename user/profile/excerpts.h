/* SPDX-License-Identifier: MIT */
/*
 * The source text that a page embeds. That is only what the profile's Python functions need: the whole of a `def`, and
 * of any other code, such as a module's, just the lines that have time.
 *
 * A file that does not fit the profile has evidently changed, and gives no excerpts. It fits if each line with time has
 * code, and is inside a definition that has the function's name.
 */
#pragma once

#include "profile/source_files.h"

struct excerpt_line {
	int number;
	char *text;
};

struct excerpt {
	GArray *lines;       /* of struct excerpt_line, in order; empty if there is a problem */
	const char *problem; /* these two are as in struct source_file */
	const char *caveat;
};

struct excerpts;

/* Borrows nothing. */
struct excerpts *excerpts__new(const struct profile *profile, const struct source_files *files);
void excerpts__free(struct excerpts *excerpts);
DEFINE_AUTO_FREE(excerpts, excerpts__free)

/* The function may be of a copy of the profile. Returns NULL if it has no file or no lines. */
const struct excerpt *excerpts__find(const struct excerpts *excerpts, const struct function *function);

/* Returns the summary's lines on which files are embedded, and why others are not. Free them with g_free(). */
char *excerpts__describe(const struct excerpts *excerpts);
