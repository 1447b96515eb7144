/* SPDX-License-Identifier: MIT */
#pragma once

#include <errno.h>
#include <unistd.h>

static inline void close_if_open(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

/* A file descriptor that is closed when it goes out of scope, like GLib's g_autofree. Initialise it. */
#define auto_close __attribute__((cleanup(close_if_open)))
