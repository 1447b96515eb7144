/* SPDX-License-Identifier: MIT */
/* Messages to the user. They go to stderr, and are sanitized. util/error.h says who may print a failure. */
#pragma once

#include <glib.h>

enum exit_status {
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_WRONG_CALL = 2,
};

/* Says what failed and why, then the remedy, if there is one, on a line of its own. Returns -1. */
#define fail(remedy, ...) (message__with_remedy(remedy, __VA_ARGS__), message__failure())

/* The remedy gets a line of its own, unless it is NULL. */
void message__with_remedy(const char *remedy, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define message(...) message__with_remedy(NULL, __VA_ARGS__)

/* In the header so that static analysis knows the value; a function so that it may be left unused. */
static inline int message__failure(void)
{
	return -1;
}

/* Shows a status line if stderr is a terminal. The next call or message replaces it. The text is not sanitized. */
void progress(const char *format, ...) G_GNUC_PRINTF(1, 2);
void progress__clear(void);
