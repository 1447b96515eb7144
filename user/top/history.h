/* SPDX-License-Identifier: MIT */
/* The samples that `top` keeps, in bounded memory: those of the last few seconds, and the sum of all. */
#pragma once

#include "profile/profile.h"

enum span {
	SPAN_RECENT,
	SPAN_ALL,
	SPAN_COUNT,
};

/* Set the first three members and zero the rest. A slice is the profile of one interval. */
struct top_history {
	uint64_t recent_ns; /* the length of SPAN_RECENT, which always includes the last slice */
	size_t max_size;    /* see pruning.h */
	bool keeps_threads;

	GQueue recent; /* of slices, the oldest first */
	uint64_t queued_ns;
	struct profile *all;
};

/* Takes ownership of the slice, whose samples must have labels. */
void top_history__add(struct top_history *history, struct profile *slice);

/* Frees all samples. The history can then be used again. */
void top_history__clear(struct top_history *history);

/* Returns a new profile, in which every sample has a service. Its duration is 0 until a slice has been added. */
struct profile *top_history__copy(const struct top_history *history, enum span span);
