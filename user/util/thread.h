/* SPDX-License-Identifier: MIT */
/* Threads that may block for ever on a hung disk. GLib's threads cannot be joined with a deadline. */
#pragma once

#include <pthread.h>
#include <string.h>

#include "util/clock.h"
#include "util/error.h"

static inline bool thread__create(pthread_t *thread, const char *name, void *(*work)(void *context), void *context,
				  GError **error)
{
	int cause = pthread_create(thread, NULL, work, context);

	if (cause)
		return error__set(error, "check `ulimit -u`", "cannot start a thread: %s", strerror(cause));
	pthread_setname_np(*thread, name);
	return true;
}

/* The deadline is on CLOCK_MONOTONIC. On false the thread is still running, so its data must not be freed. */
static inline bool thread__join_by(pthread_t thread, uint64_t deadline_ns)
{
	struct timespec deadline = timespec_of(deadline_ns);

	return pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) == 0;
}
