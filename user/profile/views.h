/* SPDX-License-Identifier: MIT */
/* Coarser copies of a profile's stacks, with the same total. Free them with profile__free(). */
#pragma once

#include "profile/profile.h"

/* Frames that read the same are one: native frames lose their lines and builds. */
struct profile *views__by_text(const struct profile *profile);

/* Likewise, and no frame has a line. */
struct profile *views__by_function(const struct profile *profile);

/* Likewise, and a source file that `now` has under another path gets that path. */
struct profile *views__as_base_of(const struct profile *base, const struct profile *now);

/* Only processes, Python and Cython functions, and markers at a root. The time of the others goes to their callers. */
struct profile *views__python_level(const struct profile *profile);
