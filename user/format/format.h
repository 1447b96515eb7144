/* SPDX-License-Identifier: MIT */
/* The output formats. Each is a function of a profile. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* Returns 0, or a negative errno. Errors of the stream itself are left for the caller to find. */
typedef int format_writer(const struct profile *profile, FILE *stream);

struct format {
	const char *name; /* for -f */
	const char *ending;
	const char *description;
	format_writer *write;
	gboolean is_binary;
	gboolean needs_timeline;
	gboolean needs_calls;
	gboolean keeps_labels;
	gboolean shows_base;
};

/* The first is the default. The last has no name. */
extern const struct format formats[];

/*
 * These return NULL if there is none. An ending, with or without its dot, passes for a name. Of two endings that fit a
 * path, the longer wins.
 */
const struct format *format__by_name(const char *name);
const struct format *format__by_ending(const char *path);

format_writer html__write, folded__write, pprof__write, speedscope__write, trace_events__write, table__write;

/* A profile in one of the formats. Returns NULL with errno: EFBIG if it takes more than `limit` bytes, or ENOMEM. */
GBytes *format__encode(const struct profile *profile, format_writer *write, size_t limit);

/* The same for pprof, compressed quickly. Like GLib's own allocations, it does not go on without memory. */
GBytes *pprof__encode(const struct profile *profile);

/* These are for a profile with calls. table__write() passes one on to the first. */
format_writer calls_table__write, calls_json__write;
void calls_table__write_top(const struct profile *profile, FILE *stream, unsigned rows);
char *calls_table__probe_cost(const struct profile *profile); /* in words; free it with g_free() */

/* The first rows of the text table, of the functions whose kind has its bit in `kinds`. */
void table__write_top(const struct profile *profile, FILE *stream, unsigned rows, const char *heading, unsigned kinds);

/* A line that says what a filtered profile holds, and nothing for any other. */
void table__write_filter(const struct profile *profile, FILE *stream);

/* For a terminal: the top Python functions, then the top native ones. */
void table__write_summary(const struct profile *profile, FILE *stream);

/* Of a comparison: that many of the functions that grew most, and of those that shrank most. */
void changes__write_top(const struct profile *profile, FILE *stream, unsigned rows);
