/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/socket.h>

#include "util/descriptor.h"
#include "util/error.h"

/* Like fork(), but it also gives each process its end of a socket pair. `name` is for the error. */
static inline pid_t child__fork(const char *name, int *socket, GError **error)
{
	int ends[2] = {-1, -1};
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -1 : fork();

	if (pid < 0)
		error__set(error, ends[0] < 0 ? "check `ulimit -n`" : "check `ulimit -u` and free memory",
			   "cannot start %s: %s", name, g_strerror(errno));
	else
		*socket = g_steal_fd(&ends[pid == 0]);
	close_if_open(&ends[0]);
	close_if_open(&ends[1]);
	return pid;
}
