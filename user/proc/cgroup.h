/* SPDX-License-Identifier: MIT */
/* A v2 control group, held as a descriptor of its directory. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * The path is a directory, or as /proc/PID/cgroup gives it. Returns a negative errno on failure: -EMEDIUMTYPE for a
 * directory that is no v2 cgroup.
 */
int cgroup__open(const char *path);

/* The processes in it and in its subtree that krait's pid namespace can see, as an array of pid_t. */
GArray *cgroup__pids(int cgroup);

bool cgroup__was_removed(int cgroup);
