/* SPDX-License-Identifier: MIT */
/* The service, container and pod that a process belongs to. The strings are sanitized, and NULL if unknown. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define CONTAINER_ID_DIGITS 64
#define SHORT_CONTAINER_ID_DIGITS 12

struct service {
	char *name;
	char *unit; /* the systemd unit, such as "shop.service" */
	char *container;
	char *pod;
};

/* Parses /proc/PID/cgroup. The name is that of the unit, if the unit is a service that runs the process itself. */
struct service service__from_cgroups(const char *cgroups);

/* With `read_environment`, OTEL_SERVICE_NAME overrides the name. Returns false if the process is gone. */
bool service__of(pid_t pid, bool read_environment, struct service *service);

struct service service__copy(const struct service *service);
void service__clear(struct service *service);
