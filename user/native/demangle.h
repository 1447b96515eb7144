/* SPDX-License-Identifier: MIT */
#pragma once

#include "util/budget.h"

/*
 * Returns a symbol as people write it: C++ and Rust are demangled, without parameters, and versions and the compiler's
 * suffixes such as ".isra.0" or ".cold" are removed. The result is sanitized and bounded; free it with g_free().
 *
 * libiberty can run for years on a short symbol and cannot be interrupted, so it runs in a helper process, whose time
 * is charged to `budget`. A symbol that takes too long stays mangled, and is counted in `timeouts`. After a few
 * timeouts, or if helpers__init() was not called, all symbols stay mangled.
 */
char *demangle(const char *symbol, unsigned *timeouts, struct budget *budget);
