/* SPDX-License-Identifier: MIT */
#include "profile/sample_type.h"

#include <glib.h>

#include "util/clock.h"

const struct sample_unit unit_of_time = {
	.name = "nanoseconds",
	.step = NS_PER_US,
	.step_name = "microseconds",
	.shown_size = NS_PER_SECOND,
	.shown_name = "seconds",
	.shown_symbol = "s",
	.multiples = {{"nanosecond", "ns", 1},
		      {"microsecond", "us", NS_PER_US},
		      {"millisecond", "ms", NS_PER_MS},
		      {"second", "s", NS_PER_SECOND}},
};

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

uint64_t sample_unit__size_of(const struct sample_unit *unit, const char *name)
{
	const struct unit_multiple *known = unit->multiples;

	while (known->name && !g_str_has_prefix(name, known->name) && !g_str_equal(name, known->symbol))
		known++;
	return known->size;
}
