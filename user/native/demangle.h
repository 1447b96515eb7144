/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * A symbol as people write it: C++ and Rust demangled, without parameters, and without a version or the suffix of a
 * compiler's copy such as ".isra.0" or ".cold". Harmless text of bounded length; free it with g_free().
 *
 * A symbol that takes too long stays mangled, and adds to `overtimes`. After a few of those, all do.
 */
char *demangle(const char *symbol, unsigned *overtimes);
