/* SPDX-License-Identifier: MIT */
/* Messages to the user. They go to stderr, and are sanitized. util/error.h says who may print a failure. */
#pragma once

#include <glib.h>

enum exit_status {
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
};

/* The remedy gets a line of its own, unless it is NULL. */
void message__with_remedy(const char *remedy, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define message(...) message__with_remedy(NULL, __VA_ARGS__)

/* Shows a status line if stderr is a terminal. The next call or message replaces it. The text is not sanitized. */
void progress(const char *format, ...) G_GNUC_PRINTF(1, 2);
void progress__clear(void);
