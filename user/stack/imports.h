/* SPDX-License-Identifier: MIT */
/*
 * Folds importlib's frames. An import goes through five to ten of them, which say nothing about the module. The walker
 * reads the module's name in one, _find_and_load(), which is then called `import NAME`. The others are dropped here.
 */
#pragma once

#include "profile/profile.h"

/* Returns the frame `import MODULE`, or `import` if `module` is NULL. It is a Python frame without a file. */
uint32_t imports__frame(struct profile *profile, const char *module);

/* Folds the frames of one stack in place, and returns how many are left. The outermost comes first. */
unsigned imports__fold(struct profile *profile, uint32_t *frames, unsigned count);
