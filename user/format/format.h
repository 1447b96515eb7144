/* SPDX-License-Identifier: MIT */
/* The output formats. To add one, write a format_writer and add a row to `formats`. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* Leaves errors on the stream, for the caller to find. */
typedef void format_writer(const struct profile *profile, FILE *stream);

struct format {
	const char *name; /* for -f */
	const char *ending;
	const char *description;
	format_writer *write;
	bool is_binary;
	bool needs_timeline;
	bool needs_calls;
	bool keeps_labels;
	bool keeps_addresses; /* it is for programs, so unnamed frames are never folded (profile/unnamed.h) */
	bool shows_base;
};

/* The first is the default. The last has no name. */
extern const struct format formats[];

/*
 * These return NULL if there is none. An ending, with or without its dot, is accepted as a name. If two endings fit a
 * path, the longer wins.
 */
const struct format *format__by_name(const char *name);
const struct format *format__by_ending(const char *path);

/* Returns the copy of the profile that the format should be given, or NULL if that is the profile itself. */
struct profile *format__view(const struct format *format, const struct profile *profile, bool all_frames);

format_writer html__write, folded__write, pprof__write, speedscope__write, trace_events__write, table__write;

/* Whether text ends as "f (a.py) 12" does. On a folded line such a number would be a second count. */
bool folded__ends_in_number(const char *text);

/* Returns the profile in one of the formats, or NULL if that takes more than `limit` bytes. */
GBytes *format__encode(const struct profile *profile, format_writer *write, size_t limit);

/* Returns the profile as pprof, with faster and weaker compression than pprof__write() has. */
GBytes *pprof__encode(const struct profile *profile);

/* Returns a profile with labels as an OTLP export request, with a resource for each set of host and service labels. */
GBytes *otlp__encode(const struct profile *profile);

/* The output_writers of `krait dump`, whose profile has one labelled stack for each thread. */
void threads__write_short(const void *profile, FILE *stream); /* equal stacks once, and few native frames */
void threads__write_text(const void *profile, FILE *stream);
void threads__write_json(const void *profile, FILE *stream);

/* These are for a profile that has calls. table__write() passes such a profile on to the first. */
format_writer calls_table__write, calls_json__write;
void calls_table__write_top(const struct profile *profile, FILE *stream, unsigned rows);
char *calls_table__probe_cost(const struct profile *profile); /* in words; free it with g_free() */

/* The first writes a line about the filter, if there is one. The second adds the tables of the summary. */
format_writer table__write_filter, table__write_summary;

/* Writes up to `rows` of the functions of a comparison that grew most, and as many of those that shrank most. */
void changes__write_top(const struct profile *profile, FILE *stream, unsigned rows);
