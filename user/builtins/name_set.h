/* SPDX-License-Identifier: MIT */
/*
 * One function can be in several tables, or twice in one: it has aliases, serves several types, or was merged with an
 * identical one. A stack does not tell by which name it was called, so it gets all of them, or none if there are many.
 */
#pragma once

#include <stdbool.h>

#define MAX_NAMES 3

/* It starts as all zeros, and borrows its names. */
struct name_set {
	unsigned count;
	const char *of[MAX_NAMES];
};

/* These return false if that would make too many names. */
bool name_set__add(struct name_set *set, const char *name);
bool name_set__add_all(struct name_set *set, const struct name_set *others);

/* Returns sanitized text such as "set.union or frozenset.union", or "re.Pattern.sub or subn". Free it with g_free(). */
char *name_set__text(struct name_set set);
