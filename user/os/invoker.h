/* SPDX-License-Identifier: MIT */
/* The user who ran krait through sudo. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct invoker {
	uid_t uid;
	gid_t gid;
};

/* Returns false if krait was not run through sudo by another user than root. */
bool invoker__find(struct invoker *invoker);

/* Takes on that user's ids, groups and home for good. Does nothing without one. Returns -1 with errno set. */
int invoker__become(void);
