/* SPDX-License-Identifier: MIT */
#pragma once

#include <errno.h>
#include <unistd.h>

/* Fails as a system call does: sets errno and returns -1. */
static inline int set_errno(int error)
{
	errno = error;
	return -1;
}

/* Closes the descriptor unless it is negative, and sets it to -1. Leaves errno alone. */
static inline void close_if_open(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

/* Closes a descriptor variable at the end of its scope, as g_autofree frees a pointer. Always initialise it. */
#define auto_close __attribute__((cleanup(close_if_open)))
