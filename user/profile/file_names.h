/* SPDX-License-Identifier: MIT */
/* The names under which a profile shows source files. A name is short, but no two files of a profile share one. */
#pragma once

#include "profile/profile.h"

/*
 * Sets the `file` of each function that has a `path`. It is the import path, unless another file has that too. Each of
 * those then also gets the directories in which they differ: billing/utils.py, or old/.../requests/api.py. Call this
 * once a profile is complete, and before it is shown.
 */
void file_names__assign(struct profile *profile);
