/* SPDX-License-Identifier: MIT */
/* The outputs that -o and -f name, each with its format. An error has the code EINVAL if those options are at fault. */
#pragma once

#include <errno.h>

#include "format/format.h"
#include "output/output.h"
#include "profile/excerpts.h"

struct destination {
	const struct format *format;
	struct output *output;
	const struct profile *profile; /* these two are set while it is written */
	const struct excerpts *excerpts;
};

/* Callers may read the members. Each flag says that something holds for at least one destination. */
struct destinations {
	bool use_stdout;
	bool print_table; /* the format `text` goes to stdout */
	bool have_files;
	bool have_page;
	bool need_timeline;
	bool keep_labels;
	bool all_frames;                    /* callers may set this; see format__view() */
	const struct source_files *sources; /* callers may set this, for pages to embed excerpts from */
	unsigned count;
	struct destination all[];
};

/*
 * Checks the outputs, but writes nothing yet. `paths` may be empty, and `format_name` NULL. Without paths the result of
 * a trace, which `has_calls`, goes to stdout, and any other profile to a new file.
 */
struct destinations *destinations__open(const GPtrArray *paths, const char *format_name, bool has_calls,
					GError **error);
void destinations__free(struct destinations *destinations);
DEFINE_AUTO_FREE(destinations, destinations__free)

/* Fails if one of the destinations writes to the same file as `other`. */
bool destinations__check_distinct(const struct destinations *destinations, const struct output *other, GError **error);

/* Fails unless a destination can hold source text. */
bool destinations__check_page(const struct destinations *destinations, GError **error);

/* Writes to every destination and names each on stderr. A failure is printed there too, and the rest go on. */
bool destinations__write(struct destinations *destinations, const struct profile *profile);
