/* SPDX-License-Identifier: MIT */
/* Captures output that would disturb the screen, and keeps its last lines. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct scrollback;

struct scrollback *scrollback__new(GError **error);

/* Prints the lines to stderr, and frees the scrollback. */
void scrollback__close(struct scrollback *scrollback);

/* The descriptor to write to. It is a pseudo-terminal if the system has them, so that programs flush every line. */
int scrollback__fd(const struct scrollback *scrollback);

/* Starts the thread that reads. Without it a writer would soon block. */
void scrollback__listen(struct scrollback *scrollback);

/* Reads what is pending, and returns the number of lines that were ever completed. */
uint64_t scrollback__count(struct scrollback *scrollback);

/* Appends the lines as sanitized text, which the array must free. */
void scrollback__copy(struct scrollback *scrollback, GPtrArray *lines);
