/* SPDX-License-Identifier: MIT */
/*
 * MiniDebugInfo: Fedora and RHEL strip a file, but leave the symbols of its functions in the section .gnu_debugdata, as
 * an ELF file that is compressed with xz.
 */
#pragma once

#include "native/elf_file.h"

/* Returns how much memory it would take, which is 0 if there is none that could be opened. */
uint64_t mini_debug_info__size(const struct elf_file *file);

/* Returns NULL if there is none, or if it is malformed or too large, which is noted in `damage`. */
struct elf_file *mini_debug_info__open(const struct elf_file *file, GError **damage);
