/* SPDX-License-Identifier: MIT */
/* The rows of `top`'s tables. A table is a GPtrArray of them that frees its own. */
#pragma once

#include "profile/profile.h"

/* In nanoseconds. The others are parts of the first. */
struct amounts {
	uint64_t time;
	uint64_t on_cpu;
	uint64_t with_gil;
	uint64_t gil_wait;
	uint64_t free_threaded;
};

struct row {
	char *key; /* the same from one table to the next; NULL for a heading */
	char *text;
	struct amounts self;

	/* Of a function. */
	uint64_t total;
	enum frame_kind kind;
	char *function; /* its text without a line */

	/* Of a service, process or thread. */
	unsigned depth;
	char *id;
	char *version;
};

void amounts__add(struct amounts *sum, const struct amounts *part);
struct amounts amounts__of(const struct profile *profile, const struct share *share);

GPtrArray *rows__new(void);

/* Takes over both strings. */
struct row *row__new(char *key, char *text);
void row__free(void *row);

/* Whether the text has `filter` in it, in any case. */
bool row__matches(const struct row *row, const char *filter);
