/* SPDX-License-Identifier: MIT */
/* Packages that are unlikely to be the user's own. The list serves only for guesses, where paths do not tell. */
#pragma once

#include <stdbool.h>

/* Whether a top-level module or package is in the standard library, or is a widely used server or library. */
bool known_packages__has(const char *name);

/* Whether it is such a server or library, and has its form: django/ is one, but a project's own celery.py is not. */
bool known_packages__is_library(const char *name, bool is_directory);
