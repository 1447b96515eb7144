/* SPDX-License-Identifier: MIT */
/* A profile records the filters that were applied to it, so that nobody mistakes a part for the whole. */
#pragma once

#include "profile/profile.h"

#define FILTER_GIL "GIL held"

/* Adds a condition that the samples meet, such as "service=web", unless it is there. The text must be sanitized. */
void filter__add(struct profile *profile, const char *condition);

/* Returns the fraction of the unfiltered total that the profile holds. */
double filter__share(const struct profile *profile);

/* Returns text such as "only service=web: 37.5% of the whole", or NULL if there is no filter. Free it with g_free(). */
char *filter__describe(const struct profile *profile);

/* Returns `name`, followed by that description in parentheses if there is one. Free it with g_free(). */
char *filter__qualify(const struct profile *profile, const char *name);
