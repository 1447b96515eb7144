/* SPDX-License-Identifier: MIT */
/* The files that -o and -f name, each with its format. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "output/output.h"
#include "profile/profile.h"

struct destinations;

/*
 * `paths` may be empty, and `format_name` NULL. Returns NULL after saying what is wrong, with the exit status for
 * that in `status`. Nothing is written yet.
 */
struct destinations *destinations__open(const GPtrArray *paths, const char *format_name, int *status);

/* The same for a trace, whose table goes to stdout unless there are paths. */
struct destinations *destinations__open_for_calls(const GPtrArray *paths, const char *format_name, int *status);
void destinations__free(struct destinations *destinations);

bool destinations__use_stdout(const struct destinations *destinations);
bool destinations__print_table(const struct destinations *destinations); /* the format text, to stdout */
bool destinations__have_files(const struct destinations *destinations);
bool destinations__need_timeline(const struct destinations *destinations);
bool destinations__keep_labels(const struct destinations *destinations);

/* Returns -1, after saying so, if one of the formats cannot show a base. */
int destinations__refuse_comparison(const struct destinations *destinations);

/* Returns -1, after saying so, if one of them is that place too. */
int destinations__refuse_clash(const struct destinations *destinations, const struct output *other);

/* Writes to all that it can, and says so. Returns -1 if one failed. */
int destinations__write(struct destinations *destinations, const struct profile *profile);

/* The list of formats, for --help. */
void destinations__print_formats(void);
