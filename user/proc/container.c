/* SPDX-License-Identifier: MIT */
#include "proc/container.h"

#include <glib.h>
#include <string.h>

char *container__id(const char *cgroups)
{
	const char *found = NULL;

	for (const char *next = cgroups; *next;) {
		size_t digits = strspn(next, "0123456789abcdef");

		if (digits == CONTAINER_ID_DIGITS)
			found = next;
		next += digits ? digits : 1;
	}
	return g_strndup(found, CONTAINER_ID_DIGITS);
}
