/* SPDX-License-Identifier: MIT */
/*
 * The source files that were read for --embed-source, by the function__path() of their functions.
 *
 * A "problem" is a static text that says why source text is left out, such as "not found". A file's problem is final:
 * processes that share a path share its functions in the profile, so each of them can rule the file out.
 */
#pragma once

#include "profile/profile.h"

#define MAX_SOURCE_FILE_BYTES (2u << 20)
#define MAX_SOURCE_FILES 4096
#define MAX_SOURCE_BYTES (64u << 20)

#define PROBLEM_OF_LIMITS "beyond the limits on source text"

struct source_file {
	GBytes *content;     /* NULL if there is a problem */
	const char *problem; /* NULL if there is none */
	const char *caveat;  /* a static sentence for the reader of the content, or NULL */
	char *read_from;     /* the file's real path as text, if the profile's names need not tell it; or NULL */
};

struct source_files;

struct source_files *source_files__new(void);
void source_files__free(struct source_files *files);
DEFINE_AUTO_FREE(source_files, source_files__free)

/* Takes a reference to the content, and copies `read_from`. A path that is given two contents has a problem. */
void source_files__add(struct source_files *files, const char *path, struct source_file file);
void source_files__refuse(struct source_files *files, const char *path, const char *problem);

/* Leaves out only one function of a file. */
void source_files__withhold(struct source_files *files, const char *path, const char *name, const char *problem);

/* Whether there is a point in reading the file: it has no problem yet, and there is room for it. */
bool source_files__wants(const struct source_files *files, const char *path);

/* If nothing is known of the file, all members are NULL. */
struct source_file source_files__find(const struct source_files *files, const struct function *function);

/* Returns the problem for the errno value of a read that failed. */
const char *source_files__problem_of(int cause);
