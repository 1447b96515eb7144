/* SPDX-License-Identifier: MIT */
/* The options of every command that records: TARGET, and what a stack holds. */
#pragma once

#include "commands/options.h"
#include "session/session.h"

#define DEFAULT_RATE_HZ 99

enum {
	OPTION_CGROUP = 256,
	OPTION_NO_LINES,
	OPTION_ALLOW_UNSAFE_KERNEL,
	OPTION_BY,
	OPTION_NO_NATIVE,
	OPTION_ALL_FRAMES,
	OPTION_MODE,
	OPTION_GIL,
	OPTION_MAX_DWARF,
	FIRST_OWN_OPTION, /* a command numbers its own from here */
};

// clang-format off
#define SESSION_SHORT_OPTIONS "p:d:"
#define SESSION_LONG_OPTIONS \
	{"pid", required_argument, NULL, 'p'}, \
	{"cgroup", required_argument, NULL, OPTION_CGROUP}, \
	{"duration", required_argument, NULL, 'd'}, \
	{"no-lines", no_argument, NULL, OPTION_NO_LINES}, \
	{"allow-unsafe-kernel", no_argument, NULL, OPTION_ALLOW_UNSAFE_KERNEL}

/* For those that sample. */
#define SAMPLING_SHORT_OPTIONS "F:"
#define SAMPLING_LONG_OPTIONS \
	{"frequency", required_argument, NULL, 'F'}, \
	{"by", required_argument, NULL, OPTION_BY}, \
	{"no-native", no_argument, NULL, OPTION_NO_NATIVE}, \
	{"all-frames", no_argument, NULL, OPTION_ALL_FRAMES}, \
	{"max-dwarf", required_argument, NULL, OPTION_MAX_DWARF}, \
	{"gil", no_argument, NULL, OPTION_GIL}, \
	{"mode", required_argument, NULL, OPTION_MODE}
// clang-format on

#define TARGET_USAGE                                                                                \
	"TARGET is one of:\n"                                                                       \
	"  (nothing)              every Python process in this pid namespace, present and future\n" \
	"  -p, --pid PID          a process and its descendants; repeatable\n"                      \
	"  --cgroup PATH          a v2 cgroup and its subtree\n"                                    \
	"  -- COMMAND...          run it, as the user who called sudo, with its descendants\n"

struct session_request {
	struct target_spec target; /* `pids` must be an array */
	struct session_options options;
	uint64_t duration_ns; /* 0: until interrupted, or the target's end */
};

/* These return -1 after saying what is wrong. */

/* Takes one of the options above. `value` must outlive the request. */
int session_request__apply(struct session_request *request, int option, const char *value);

typedef int option_handler(void *context, int option, const char *value);

/* Hands each option to `apply`, takes the command after "--", and checks that it all fits together. */
int session_request__parse(struct session_request *request, int argc, char **argv, const char *short_options,
			   const struct option *long_options, option_handler *apply, void *context);

/* That check alone, for options that came from elsewhere. */
int session_request__check(const struct session_request *request);
