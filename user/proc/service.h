/* SPDX-License-Identifier: MIT */
/* What a process is part of, as operators know it. All text is harmless, and NULL where there is none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define MAX_SERVICE_NAME_BYTES 256

struct service {
	char *name;
	char *unit; /* systemd's, as "shop.service" */
	char *container;
	char *pod;
};

/* From the content of /proc/PID/cgroup. The name is the unit's, if that is a service that runs the process itself. */
struct service service__from_cgroups(const char *cgroups);

/* Of a running process, whose environment is read only if asked. Returns false if it is gone. */
bool service__of(pid_t pid, bool read_environment, struct service *service);

struct service service__copy(const struct service *service);
void service__clear(struct service *service);
