/* SPDX-License-Identifier: MIT */
/* Adds one profile, or a part of it, to another. */
#pragma once

#include "profile/profile.h"

/* The most that a profile's total may be, and stand for in nanoseconds. */
#define MAX_TOTAL INT64_MAX

/* Which stacks to take. All zeros takes everything. */
struct selection {
	const char *service;       /* as profile__by_service() names it, or a process's whole name */
	const char *const *labels; /* "key=value", all of which a sample must have; ends in NULL */
	const GRegex *match;       /* found in the text of any frame of the stack */
	bool drop_lines;
	bool drop_paths;  /* each file is then known only by the name that it is shown with */
	bool drop_labels; /* labels such as the pid make a merged profile grow without end */
};

enum merge_result {
	MERGED,
	MERGE_OTHER_TYPE,
	MERGE_UNKNOWN_PERIOD, /* one has a period and the other has none */
	MERGE_TOO_LARGE,
};

/*
 * `into` may be fresh from profile__new(), and is unchanged unless the result is MERGED. If the periods differ, its
 * values become microseconds. Its start and duration grow to take in both; a title and a host are copied if it has
 * none. It keeps the filters of both, and a selection is one more. Timelines are not merged.
 */
enum merge_result profile__merge(struct profile *into, const struct profile *from);
enum merge_result profile__merge_selected(struct profile *into, const struct profile *from,
					  const struct selection *selection);

/* Takes these shares of the stacks and labels of `from`, in place of its own. There must be one unless it is empty. */
enum merge_result profile__merge_samples(struct profile *into, const struct profile *from, GArray *shares,
					 const struct selection *selection);

/*
 * Adds the next slice of one recording, or that service's part unless it is NULL. Unlike in a merge, a step of the wall
 * clock moves neither the start nor the length.
 */
void profile__append(struct profile *into, const struct profile *slice, const char *service);

/* Finds or adds every stack of `from`, without its value. Returns their nodes in `into`; free that with g_free(). */
uint32_t *profile__intern_stacks(struct profile *into, const struct profile *from);

struct service_total {
	const char *service; /* lasts as long as the profile */
	uint64_t value;
};

/* An array of struct service_total, in no order. Without a label, the service is the process's script, or else "". */
GArray *profile__by_service(const struct profile *profile);
