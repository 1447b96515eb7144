/* SPDX-License-Identifier: MIT */
/*
 * A file or stream to write a result to. A file appears whole or not at all, and a new one belongs to the user who
 * called sudo.
 * "-" is stdout. Devices, FIFOs and names of open descriptors such as /dev/stderr are written in place.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

#include "util/auto_free.h"

/* Callers may read the members. */
struct output {
	char *path;
	bool is_stdout;
	bool is_file; /* it will be created as `name` in `directory`; otherwise `fd` is open */
	int directory;
	char *name;
	int fd;
};

/* Leaves errors on the stream, for the caller to find. */
typedef void output_writer(const void *content, FILE *stream);

/*
 * Makes a closed pipe or a file past `ulimit -f` fail the write, instead of ending krait. A child process would inherit
 * that, so start the user's command first.
 */
void output__ignore_signals(void);

/* Checks that the path can be written to, but changes nothing there. Returns NULL and sets `error` if it cannot. */
struct output *output__open(const char *path, GError **error);
void output__free(struct output *output);
DEFINE_AUTO_FREE(output, output__free)

bool output__is_same(const struct output *a, const struct output *b);

/* Call this once. If a file cannot be written, a copy goes to the temporary directory and the error says so. */
bool output__write(struct output *output, output_writer *write, const void *content, GError **error);
