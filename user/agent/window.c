/* SPDX-License-Identifier: MIT */
#include "agent/window.h"

#include "format/format.h"
#include "util/clock.h"

struct window *window__new(const struct profile *profile)
{
	struct window window = {.start_ns = profile->start_ns,
				.duration_ns = profile->duration_ns,
				.start_uptime_ns = (int64_t)(clock_ns(CLOCK_BOOTTIME) - profile->duration_ns),
				.samples = profile->total,
				.pprof = pprof__encode(profile)};

	return g_atomic_rc_box_dup(sizeof(window), &window);
}

struct window *window__ref(struct window *window)
{
	return g_atomic_rc_box_acquire(window);
}

static void clear(void *window)
{
	g_bytes_unref(((struct window *)window)->pprof);
}

void window__unref(struct window *window)
{
	g_atomic_rc_box_release_full(window, clear);
}
