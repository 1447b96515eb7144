/* SPDX-License-Identifier: MIT */
/* Finds the separate file that holds a stripped file's symbols and DWARF. A result is a descriptor, or -1. */
#pragma once

#include "native/elf_file.h"

/* Returns the build id in hex, or NULL. Free it with g_free(). */
char *debug_file__build_id(const struct elf_file *file);

/*
 * Searches by build id, in the target's `root` and then in krait's own, and then by .gnu_debuglink near `path`. A
 * candidate must have the right build id or checksum, and be one that debug_link__open() allows.
 */
int debug_file__find(const struct elf_file *file, int root, const char *path);

/* Finds the supplementary file that .gnu_debugaltlink names, in which dwz puts the DWARF that several files share. */
int debug_file__find_shared(const struct elf_file *file, int root);

/* Returns the build id of that file as debug_file__build_id() would. */
char *debug_file__shared_build_id(const struct elf_file *file);
