/* SPDX-License-Identifier: MIT */
/* What `record` and `trace` share: one session, written to the outputs at its end. */
#pragma once

#include "commands/session_options.h"

enum {
	OPTION_STATS = FIRST_OWN_OPTION,
	OPTION_ARM,
	FIRST_OPTION_AFTER_RUN,
};

// clang-format off
#define RUN_SHORT_OPTIONS SESSION_SHORT_OPTIONS "o:f:h"
#define RUN_LONG_OPTIONS \
	SESSION_LONG_OPTIONS, \
	{"output", required_argument, NULL, 'o'}, \
	{"format", required_argument, NULL, 'f'}, \
	{"stats", required_argument, NULL, OPTION_STATS}, \
	{"arm", no_argument, NULL, OPTION_ARM}, \
	{"help", no_argument, NULL, 'h'}
// clang-format on

struct one_run {
	struct session_request session;
	GPtrArray *paths;
	const char *format;
	const char *stats;
	bool help;
};

/* Takes one of the options above, or of the session's. Returns -1 after saying what is wrong. */
int one_run__apply(struct one_run *run, int option, const char *value);

/* Returns the exit status. */
int one_run__run(const struct one_run *run);
