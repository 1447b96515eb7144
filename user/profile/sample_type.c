/* SPDX-License-Identifier: MIT */
#include "profile/sample_type.h"

#include <glib.h>

#include "util/clock.h"

const struct sample_unit unit_of_time = {"nanoseconds", NS_PER_US, "microseconds", NS_PER_SECOND, "seconds", "s"};

const struct sample_type_info sample_types[SAMPLE_TYPE_COUNT] = {
#define X(type, ...) [type] = {.name = __VA_ARGS__},
	SAMPLE_TYPES(X)
#undef X
};

bool sample_type__find(const char *name, enum sample_type *type)
{
	g_autofree char *lower = g_ascii_strdown(name, -1);

	for (enum sample_type known = 0; known < SAMPLE_TYPE_COUNT; known++) {
		if (g_str_equal(lower, sample_types[known].name) ||
		    g_strv_contains(sample_types[known].aliases, lower)) {
			*type = known;
			return true;
		}
	}
	return false;
}
