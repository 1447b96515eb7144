/* SPDX-License-Identifier: MIT */
/* A window is the profile of one interval. Once encoded it is immutable, and threads share it by reference count. */
#pragma once

#include "profile/profile.h"

struct window {
	uint64_t start_ns; /* since 1970 */
	uint64_t duration_ns;
	int64_t start_uptime_ns; /* on CLOCK_BOOTTIME, which cannot be set */
	uint64_t samples;
	GBytes *pprof; /* gzipped */
};

/* Encodes a profile that has just ended. */
struct window *window__new(const struct profile *profile);
void window__unref(void *window);

/* Windows in memory, oldest first, with a reference to each. All zero is empty. Not thread-safe. */
struct window_list {
	GQueue windows;
	size_t bytes;
};

/* Takes a reference. `position` is 0 for the oldest, or -1 for the newest. */
void window_list__insert(struct window_list *list, struct window *window, int position);

/* Removes the oldest, and passes its reference to the caller. */
struct window *window_list__pop(struct window_list *list);

/* Whether it has more than `max_count` windows, or several that take more than the 32 MiB that a list may hold. */
bool window_list__is_overfull(const struct window_list *list, unsigned max_count);
