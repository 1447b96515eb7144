/* SPDX-License-Identifier: MIT */
/* What kept Cython's events from krait, and how to tell the user. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* In the order in which they explain a trace without calls. */
enum obstacle {
	OBSTACLE_NO_PROBES,
	OBSTACLE_NO_MAILBOX,
	OBSTACLE_MAIN_THREAD_GONE,
	OBSTACLE_NO_TOOL,
	OBSTACLE_HOOK_BYPASSED,
	OBSTACLE_HOOK_NOT_REACHED,
	OBSTACLE_CANNOT_BE_ARMED,
	OBSTACLE_REMOTE_DISABLED,
	OBSTACLE_REMOTE_FORBIDDEN,
	OBSTACLE_MAIN_THREAD_BLOCKED,
	OBSTACLE_SUBINTERPRETERS,
	OBSTACLE_LATE_PROBES,
	OBSTACLE_STILL_ARMED,
	OBSTACLE_TOO_OLD,
	OBSTACLE_KINDS,
};

struct obstacles {
	struct {
		unsigned processes;
		pid_t first_pid;
		char detail[128]; /* of the first */
	} of[OBSTACLE_KINDS];
};

/* `detail` is the interpreter's name or, for the first two kinds, the error. */
void obstacles__add(struct obstacles *obstacles, enum obstacle obstacle, pid_t pid, const char *detail);

/*
 * Gives the cause and remedy of each kind that was met, to stderr. Returns whether there was any. An old Python and one
 * that ends early, as `python --version` does, are harmless beside others that were traced.
 */
bool obstacles__tell(const struct obstacles *obstacles, bool even_harmless);
