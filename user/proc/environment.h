/* SPDX-License-Identifier: MIT */
/* Single variables from the environment that a process was started with. The rest may hold secrets, and is wiped. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Both return the value as it is, or NULL if it is unset or empty. Free it with g_free(). */
char *environment__find(const char *environment, size_t size, const char *name);
char *environment__read(pid_t pid, const char *name);
