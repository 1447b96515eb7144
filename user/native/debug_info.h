/* SPDX-License-Identifier: MIT */
/* Lines and inlined functions, from a file's DWARF. Each unit is indexed when an address in it is first asked for. */
#pragma once

#include <glib.h>

#include "native/dwarf_sections.h"

#define MAX_DWARF_SECONDS 5 /* of CPU, for all questions about one file */
#define MAX_INLINE_DEPTH 64

/* The strings are raw bytes that last as long as the debug_info. Any of them may be NULL. */
struct source_frame {
	const char *symbol;
	const char *file;
	const char *directory; /* that `file` is relative to */
	int line;
};

struct debug_info;

/* How much memory its sections would take, those of a shared part included. */
uint64_t debug_info__size(const struct elf_file *file, int root);

/*
 * Borrows the file. A shared part is looked for inside `root`. Returns NULL if it has no DWARF, or more than
 * `wanted_bytes` of it. With 0 for that, all is wanted, and DWARF that is too large is a problem.
 */
struct debug_info *debug_info__open(const struct elf_file *file, int root, uint64_t wanted_bytes);
void debug_info__close(struct debug_info *info);

/* Fills in the function at the address and those inlined into it, outermost first. Returns how many. */
unsigned debug_info__lookup(struct debug_info *info, uint64_t address, struct source_frame frames[MAX_INLINE_DEPTH]);

/* What has been found wrong with it so far, or NULL. */
const char *debug_info__problem(const struct debug_info *info);

/* Indexes every unit, to find all that is wrong with it. */
void debug_info__check(struct debug_info *info);
