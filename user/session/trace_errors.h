/* SPDX-License-Identifier: MIT */
/* What kept Cython's events from krait, and how to tell the user. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* In the order in which they explain a trace without calls. */
enum trace_error {
	TRACE_ERROR_NO_PROBES,
	TRACE_ERROR_NO_MAILBOX,
	TRACE_ERROR_MAIN_THREAD_GONE,
	TRACE_ERROR_NO_TOOL,
	TRACE_ERROR_HOOK_BYPASSED,
	TRACE_ERROR_HOOK_NOT_REACHED,
	TRACE_ERROR_CANNOT_BE_ARMED,
	TRACE_ERROR_REMOTE_DISABLED,
	TRACE_ERROR_REMOTE_FORBIDDEN,
	TRACE_ERROR_MAIN_THREAD_BLOCKED,
	TRACE_ERROR_SUBINTERPRETERS,
	TRACE_ERROR_LATE_PROBES,
	TRACE_ERROR_STILL_ARMED,
	TRACE_ERROR_TOO_OLD,
	TRACE_ERROR_KINDS,
};

struct trace_errors {
	struct {
		unsigned processes;
		pid_t first_pid;
		char detail[128]; /* of the first */
	} of[TRACE_ERROR_KINDS];
};

/* `detail` is the interpreter's name or, for the first two kinds, the error. */
void trace_errors__add(struct trace_errors *trace_errors, enum trace_error error, pid_t pid, const char *detail);

/*
 * Gives the cause and remedy of each kind that was met, to stderr. Returns whether there was any. An old Python and one
 * that ends early, as `python --version` does, are harmless beside others that were traced.
 */
bool trace_errors__tell(const struct trace_errors *trace_errors, bool even_harmless);
