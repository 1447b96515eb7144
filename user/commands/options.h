/* SPDX-License-Identifier: MIT */
/* Option values that several commands share. The parsers return -1 after saying what is wrong and what would do. */
#pragma once

#include <getopt.h>
#include <glib.h>
#include <stdint.h>

#include "session/recorder.h"

/* Not an option: a wrong one, which has been reported. */
#define OPTION_WRONG '?'

/* getopt_long() with krait's messages. It stops at the first argument that is no option. */
int options__next(int argc, char **argv, const char *short_options, const struct option *long_options);

/* A wrong argument for a message: without the rest of a URL, which may hold a password. Free it with g_free(). */
char *options__quotable(const char *argument);

/* Reports an argument that is left over after the options. */
int options__refuse_rest(int argc, char **argv);

/* "10", "1.5s", "500ms", "2m", "1h30m", "7d", "1w". */
int options__parse_duration(const char *option, const char *text, uint64_t *ns);

/* "500M", "1.5G", "64KiB", or bytes. Each unit is 1024 of the one before. */
int options__parse_size(const char *option, const char *text, uint64_t *bytes);

/* "cpu", "off-cpu" or "wall". */
int options__parse_mode(const char *text, enum mode *mode);

int options__parse_rate(const char *text, unsigned *hz);

/* "12" or "12,34". Appends to an array of pid_t. */
int options__parse_pids(const char *text, GArray *pids);

/* "pid,thread". Adds to a set of enum grouping. */
int options__parse_grouping(const char *text, unsigned *grouping);
