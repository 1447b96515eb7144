/* SPDX-License-Identifier: MIT */
/* Finds the modules, types and methods that a file defines, and reports their members (tables.h). */
#pragma once

#include "builtins/tables.h"

/*
 * Finds those that are laid out as CPython's C API has them. Every method is also reported without its owner, since
 * code can attach any table to a module or type. `package` is such as "shop.", or empty. It goes before the name of a
 * module that is called `module_name`, since a module need not state its package.
 */
void definitions__find(struct table_walk *walk, const char *package, const char *module_name);

/* Finds those of a Rust module that uses PyO3. `ranges` come from eh_frame__ranges(). */
void definitions__find_pyo3(struct table_walk *walk, const struct elf_file *file, const GArray *ranges);
