/* SPDX-License-Identifier: MIT */
/* Finds the separate file that holds a stripped file's symbols and DWARF. Results are open descriptors, or negative. */
#pragma once

#include "native/elf_file.h"

/* In hex, or NULL. Free it with g_free(). */
char *debug_file__build_id(const struct elf_file *file);

/*
 * By build id, inside the target's root and then krait's own; or by .gnu_debuglink, beside `path` inside the target's
 * root. A candidate counts only if its build id or checksum is the right one, and debug_link__open() allows it.
 */
int debug_file__find(const struct elf_file *file, int root, const char *path);

/* The file that .gnu_debugaltlink names, which holds the DWARF that several files share. */
int debug_file__find_shared(const struct elf_file *file, int root);
