/* SPDX-License-Identifier: MIT */
#include "profile/filter.h"

#include <string.h>

#define SEPARATOR ", "

void filter__add(struct profile *profile, const char *condition)
{
	g_autofree char *known = g_strconcat(SEPARATOR, profile->filter ?: "", SEPARATOR, NULL);
	g_autofree char *wanted = g_strconcat(SEPARATOR, condition, SEPARATOR, NULL);
	g_autofree char *before = NULL;

	if (strstr(known, wanted))
		return;
	before = profile->filter;
	profile->filter = before ? g_strconcat(before, SEPARATOR, condition, NULL) : g_strdup(condition);
}

double filter__share(const struct profile *profile)
{
	return profile->filtered_out > 0 ? (double)profile->total / ((double)profile->total + profile->filtered_out)
					 : 1;
}

char *filter__describe(const struct profile *profile)
{
	double percent = 100 * filter__share(profile);

	if (!profile->filter)
		return NULL;
	/* Rounding must not turn a part into 0% or 100%. */
	if (percent > 0 && percent < 0.1)
		return g_strdup_printf("only %s: under 0.1%% of the whole", profile->filter);
	return g_strdup_printf("only %s: %.1f%% of the whole", profile->filter,
			       percent < 100 ? MIN(percent, 99.9) : percent);
}

char *filter__qualify(const struct profile *profile, const char *name)
{
	g_autofree char *description = filter__describe(profile);

	return description ? g_strdup_printf("%s (%s)", name, description) : g_strdup(name);
}
