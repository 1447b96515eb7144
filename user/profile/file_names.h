/* SPDX-License-Identifier: MIT */
/* The names under which a profile shows source files. A name is short, but no two files of a profile share one. */
#pragma once

#include "profile/profile.h"

/*
 * Sets the `file` of each function that has a `path`. That is the import path, unless several files share it. Those
 * also get the directories in which they differ, as in billing/utils.py or old/.../requests/api.py. Call this when a
 * profile is complete, before it is shown.
 */
void file_names__assign(struct profile *profile);
