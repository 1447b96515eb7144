/* SPDX-License-Identifier: MIT */
/* Profiles in forms that tests can compare. */
#pragma once

#include "format/format.h"

/* A line for each stack and set of labels, with all that is known of its frames; sorted. Free it with g_free(). */
char *stacks__describe(const struct profile *profile);

/* Sorts the lines of a text. Free the result with g_free(). */
char *stacks__sort_lines(const char *text);

/* As from a file with this content. */
struct profile *stacks__read(const void *bytes, size_t size, GError **error);

/* Writes a profile and reads that. Returns NULL if it is refused. */
struct profile *stacks__through(const struct profile *profile, format_writer *write);
