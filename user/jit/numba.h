/* SPDX-License-Identifier: MIT */
/*
 * Numba mangles a function's module and qualified name as C++ would nested namespaces, and adds ABI tags that hold a
 * serial number and the compiler's flags. A demangler would give `job::dot[abi:v1][abi:c8tJTIeFIjxB2IKSgI4C...]`.
 */
#pragma once

/* Returns a name such as "job.dot", sanitized and to free, or NULL if the symbol is not one of Numba's. */
char *numba__name(const char *symbol);
