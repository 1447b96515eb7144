/* SPDX-License-Identifier: MIT */
/*
 * Tells the user's own code from libraries. A Python or Cython function is the user's if its file is outside
 * site-packages, dist-packages and the standard library. Generated code, frozen modules and console scripts are not.
 */
#pragma once

#include "profile/profile.h"

struct own_code {
	bool *functions; /* by index */
	char *caveat;    /* a sentence that says what was guessed, or NULL */
};

/*
 * If the profile's table options name packages, just those are the user's. Otherwise three cases need a guess. A
 * file without a whole path counts unless its package is well known. A well-known library is one wherever it is. And if
 * next to no time is outside libraries, the application is taken to be installed too: it is the outermost package that
 * is not well known.
 */
struct own_code *own_code__find(const struct profile *profile);
void own_code__free(struct own_code *own);
DEFINE_AUTO_FREE(own_code, own_code__free)
