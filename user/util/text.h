/* SPDX-License-Identifier: MIT */
/*
 * Sanitizes untrusted text. The result is valid UTF-8 that cannot move a terminal's cursor, break a line or reorder the
 * text around it. Other characters are escaped as Python would, such as \x1b or \udcff. The caller frees the results
 * with g_free().
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The most that one character can become, as in \U0010ffff. */
#define MAX_ESCAPE_BYTES 10

/* The input is taken to be UTF-8, and invalid bytes are escaped. */
char *text__from_bytes(const void *bytes, size_t size);
char *text__from_string(const char *string);
char *text__from_format(const char *format, va_list arguments) G_GNUC_PRINTF(1, 0);

/* The input is the content of a Python str: code points of `width` (1, 2 or 4) bytes each. */
char *text__from_code_points(const void *units, size_t size, unsigned width);

/* Appends the escape sequence for a character. */
void text__escape(GString *text, gunichar c);

/* Returns the part of the path after its last slash. */
const char *text__base_name(const char *path);

/* Returns the part of the text after the last occurrence of `part`, or NULL if there is none. */
const char *text__after_last(const char *text, const char *part);

/* The list ends in NULL. */
bool text__has_any_prefix(const char *text, const char *const *prefixes);
