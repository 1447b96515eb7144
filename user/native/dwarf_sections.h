/* SPDX-License-Identifier: MIT */
/* Checks a file's DWARF sections before libdw gets them, since it reads them all and trusts their sizes and strings. */
#pragma once

#include <elfutils/libdw.h>

#include "native/elf_file.h"

#define MAX_DWARF_BYTES (512u << 20) /* all sections, decompressed */

/* Returns how much memory the sections would take. Counting stops once that is over the limit. */
uint64_t dwarf_sections__size(const struct elf_file *file);

/* Returns NULL if they are too large, malformed, or compressed as .zdebug sections. */
Dwarf *dwarf_sections__load(const struct elf_file *file);
