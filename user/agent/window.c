/* SPDX-License-Identifier: MIT */
#include "agent/window.h"

#include <stdlib.h>

#include "util/clock.h"

GBytes *window__encode(const struct profile *profile, format_writer *write)
{
	char *bytes = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&bytes, &size);
	gboolean failed;

	if (!stream)
		return NULL;
	failed = write(profile, stream) || ferror(stream);
	if (fclose(stream) || failed) {
		free(bytes);
		return NULL;
	}
	return g_bytes_new_with_free_func(bytes, size, free, bytes);
}

struct window *window__new(const struct profile *profile)
{
	struct window window = {.start_ns = profile->start_ns,
				.duration_ns = profile->duration_ns,
				.start_uptime_ns = (int64_t)(clock_ns(CLOCK_BOOTTIME) - profile->duration_ns),
				.samples = profile->total,
				.pprof = window__encode(profile, pprof__write)};

	/* As GLib does wherever memory runs out. */
	if (!window.pprof)
		g_error("out of memory");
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
