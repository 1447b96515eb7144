/* SPDX-License-Identifier: MIT */
/* What `top` remembers: the last few seconds, and the sum of everything, in bounded memory. */
#pragma once

#include "profile/profile.h"

enum extent {
	EXTENT_RECENT,
	EXTENT_ALL,
	EXTENTS,
};

struct logbook_options {
	uint64_t recent_ns; /* the last slice is recent, however long it is */
	size_t max_size;    /* see thinning.h */
	bool keeps_threads;
};

struct logbook;

struct logbook *logbook__new(const struct logbook_options *options);
void logbook__free(struct logbook *logbook);

/* Frees the slice, whose samples must have labels. */
void logbook__add(struct logbook *logbook, struct profile *slice);

void logbook__reset(struct logbook *logbook);

/* For the caller to free. Each sample has a service. The duration is 0 until there is a slice. */
struct profile *logbook__copy(const struct logbook *logbook, enum extent extent);
