/* SPDX-License-Identifier: MIT */
#include "proc/environment.h"

#include <glib.h>
#include <string.h>

#include "proc/procfs.h"

char *environment__find(const char *environment, size_t size, const char *name)
{
	g_autofree char *prefix = g_strconcat(name, "=", NULL);
	size_t skipped = strlen(prefix);

	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strnlen(environment + at, size - at);
		if (length > skipped && memcmp(environment + at, prefix, skipped) == 0)
			return g_strndup(environment + at + skipped, length - skipped);
	}
	return NULL;
}

char *environment__read(pid_t pid, const char *name)
{
	size_t size = 0;
	g_autofree char *environment = procfs__read(pid, "environ", &size);
	char *value = environment ? environment__find(environment, size, name) : NULL;

	if (environment)
		explicit_bzero(environment, size);
	return value;
}
