/* SPDX-License-Identifier: MIT */
/* What a profile says of the filters that it has passed, so that a part is never taken for the whole. */
#pragma once

#include "profile/profile.h"

#define FILTER_GIL "GIL held"

/* Adds a condition that the samples meet, as "service=web", unless the profile has it. The text must be harmless. */
void filter__add(struct profile *profile, const char *condition);

/* From 0 to 1: how much of the whole the profile holds. */
double filter__share(const struct profile *profile);

/* As "only service=web: 37.5% of the whole", or NULL if the profile is not filtered. Free it with g_free(). */
char *filter__describe(const struct profile *profile);

/* `name`, and for a filtered profile that description in parentheses. Free it too. */
char *filter__qualify(const struct profile *profile, const char *name);
