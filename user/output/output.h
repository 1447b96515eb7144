/* SPDX-License-Identifier: MIT */
/*
 * Somewhere to write a result. A file appears whole or not at all, and if new belongs to the user who called sudo.
 * "-" is stdout. Devices, FIFOs and names of open descriptors such as /dev/stderr are written in place.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct output;

/* Returns 0 or a negative errno. */
typedef int output_writer(const void *content, FILE *stream);

/*
 * From now on a reader that leaves, and a file past `ulimit -f`, are errors of a write and no longer end krait in the
 * middle of it. A command would inherit that, so fork it first.
 */
void output__ignore_signals(void);

/* Proves that the place can be written, and changes nothing there. Returns NULL after saying why not. */
struct output *output__open(const char *path);
void output__free(struct output *output);

bool output__is_stdout(const struct output *output);
/* Whether a file is yet to be made for it. */
bool output__is_file(const struct output *output);
bool output__is_same(const struct output *a, const struct output *b);
bool output__is_terminal(const struct output *output);

/* Returns -1 after saying what failed. If a file cannot be written after all, a copy goes to the temporary directory.
 */
int output__write(struct output *output, output_writer *write, const void *content);
