/* SPDX-License-Identifier: MIT */
/* A v2 control group, held as a descriptor of its directory. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* `path` is a directory, or a path as /proc/PID/cgroup shows it. Returns the descriptor, or -1. */
int cgroup__open_directory(const char *path, GError **error);

/* The processes of the cgroup and its descendants that krait's pid namespace can see, as an array of pid_t. */
GArray *cgroup__pids(int cgroup);

bool cgroup__was_removed(int cgroup);
