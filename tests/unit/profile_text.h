/* SPDX-License-Identifier: MIT */
/* Makes a profile from folded stacks, for tests of what is computed from one. */
#pragma once

#include "import/input.h"

/* A file may be given by its whole path. Free the result with profile__free(). */
static inline struct profile *profile_from(const char *folded)
{
	g_autofree char *text = g_strdup(folded);
	struct profile *profile = profile__new();

	if (!folded__read(profile, text, NULL))
		g_error("not folded stacks: %s", folded);
	profile->title = g_strdup("test");
	return profile;
}
