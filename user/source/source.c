/* SPDX-License-Identifier: MIT */
#include "source/source.h"

#include <stdlib.h>

#define X(name) &name##_source_type,
static const struct source_type *const types[] = {SOURCES(X)};
#undef X

struct source *source__open(const struct source_options *options, struct processes *processes, GError **error)
{
	g_autoptr(GError) first = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
		bool is_able = !(options->features & ~types[i]->features);
		struct source *source = is_able ? types[i]->open(options, processes, first ? NULL : &first) : NULL;

		if (source)
			return source;
	}
	if (first)
		g_propagate_error(error, g_steal_pointer(&first));
	else
		error__set(error, NULL, "no source of samples supports this mode with these options");
	return NULL;
}

unsigned source__max_rate(void)
{
	g_autofree char *limit = NULL;

	if (!g_file_get_contents("/proc/sys/kernel/perf_event_max_sample_rate", &limit, NULL, NULL))
		return MAX_RATE_HZ;
	return MIN(strtoul(limit, NULL, 10), MAX_RATE_HZ);
}
