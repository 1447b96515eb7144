/* SPDX-License-Identifier: MIT */
/* A closed window, encoded. It never changes, and threads share it by reference. */
#pragma once

#include "profile/profile.h"

struct window {
	uint64_t start_ns; /* since 1970 */
	uint64_t duration_ns;
	int64_t start_uptime_ns; /* by CLOCK_BOOTTIME, which nobody can set */
	uint64_t samples;
	GBytes *pprof;
};

/* For a profile that has just ended. */
struct window *window__new(const struct profile *profile);
struct window *window__ref(struct window *window);
void window__unref(struct window *window);
