/* SPDX-License-Identifier: MIT */
/*
 * The table of services, processes and threads: the owners of samples. An owner is named by a key, in which its
 * service, pid and tid, as far as it has them, each end in a newline. So a key begins with those of all that it is part
 * of.
 */
#pragma once

#include "top/rows.h"

#define EVERY_OWNER ""

/*
 * A row for all, then each service, by time, with its processes under it unless there is only one. `selected` is always
 * among them, with or without samples. The filter takes a part of a name, or a whole id.
 */
GPtrArray *owners__table(const struct profile *profile, const char *selected, const char *filter);

/* For each of the profile's label sets, whether it is the owner's. Free it with g_free(). */
bool *owners__label_sets(const struct profile *profile, const char *owner);

/* As "shop, pid 12". Free it with g_free(). */
char *owners__describe(const char *owner);

/* A copy with only the owner's samples. */
struct profile *owners__select(const struct profile *profile, const char *owner);
