/* SPDX-License-Identifier: MIT */
/* Packages that are unlikely to be the user's own. The list serves only for guesses, where paths do not tell. */
#pragma once

#include <stdbool.h>

/* Whether a top-level module or package is in the standard library, or is a widely used server or library. */
bool known_packages__has(const char *name);
