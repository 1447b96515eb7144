/* SPDX-License-Identifier: MIT */
/* The invoking user: the one who ran krait through sudo. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct invoker {
	uid_t uid;
	gid_t gid;
};

/* Returns false unless a user other than root ran krait through sudo. */
bool invoker__find(struct invoker *invoker);

/* Whether the user is root, the one that krait runs as, or the invoking user. */
bool invoker__trusts(uid_t user);

/* Switches for good to the ids, groups and home of the invoking user, if there is one. Sets errno on failure. */
bool invoker__become(void);
