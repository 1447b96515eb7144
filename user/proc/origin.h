/* SPDX-License-Identifier: MIT */
/* Whose a process is, when it began, and which process it is a fork of. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct origin {
	pid_t thread;  /* one through which the process can be read */
	pid_t own_pid; /* in its own pid namespace */
	pid_t parent;
	uid_t user;       /* the effective one */
	int64_t began_ns; /* by the monotonic clock, and rounded down to 10 ms; negative after a long suspend */
	uint64_t stack;   /* where execve() put the main stack, which a fork inherits */
	bool is_fork;     /* it has executed no program since */
};

/* Returns false if the process has ended. */
bool origin__of(pid_t pid, struct origin *origin);

/* Returns false unless the process is a fork of its parent, and both still run the same program. */
bool origin__of_forker(const struct origin *child, struct origin *parent);
