/* SPDX-License-Identifier: MIT */
#pragma once

#define CONTAINER_ID_DIGITS 64
#define SHORT_CONTAINER_ID_DIGITS 12

/*
 * The id of the innermost container that the content of /proc/PID/cgroup names, or NULL. Docker, containerd, CRI-O
 * and Podman all put it into the path as 64 hex digits.
 */
char *container__id(const char *cgroups);
