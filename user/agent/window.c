/* SPDX-License-Identifier: MIT */
#include "agent/window.h"

#include "format/format.h"
#include "util/clock.h"

#define MAX_LIST_BYTES (32 << 20)

struct window *window__new(const struct profile *profile)
{
	struct window window = {.start_ns = profile->start_ns,
				.duration_ns = profile->duration_ns,
				.start_uptime_ns = (int64_t)(clock_ns(CLOCK_BOOTTIME) - profile->duration_ns),
				.samples = profile->total,
				.pprof = pprof__encode(profile)};

	return g_atomic_rc_box_dup(sizeof(window), &window);
}

static void clear(void *window)
{
	g_bytes_unref(((struct window *)window)->pprof);
}

void window__unref(void *window)
{
	g_atomic_rc_box_release_full(window, clear);
}

void window_list__insert(struct window_list *list, struct window *window, int position)
{
	g_queue_push_nth(&list->windows, g_atomic_rc_box_acquire(window), position);
	list->bytes += g_bytes_get_size(window->pprof);
}

struct window *window_list__pop(struct window_list *list)
{
	struct window *window = g_queue_pop_head(&list->windows);

	list->bytes -= g_bytes_get_size(window->pprof);
	return window;
}

bool window_list__is_overfull(const struct window_list *list, unsigned max_count)
{
	return list->windows.length > max_count || (list->windows.length > 1 && list->bytes > MAX_LIST_BYTES);
}
