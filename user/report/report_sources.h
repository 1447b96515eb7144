/* SPDX-License-Identifier: MIT */
/*
 * Reads the source files of a saved profile for --embed-source. Whoever wrote the profile chose its paths, so only
 * Python files below the directories that the user allows are read, and only with that user's rights.
 */
#pragma once

#include "profile/source_files.h"

struct report_sources;

/*
 * Without directories it takes the working directory. Call this before krait gives up its privileges, since it starts
 * the helpers. The error has the code EINVAL if a directory is at fault.
 */
struct report_sources *report_sources__open(const GPtrArray *directories, GError **error);
void report_sources__free(struct report_sources *sources);
DEFINE_AUTO_FREE(report_sources, report_sources__free)

/* A file that is not below a directory at its whole path is looked for by its short path, as in another checkout. */
struct source_files *report_sources__read(const struct report_sources *sources, const struct profile *profile);
