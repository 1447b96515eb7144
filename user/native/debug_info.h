/* SPDX-License-Identifier: MIT */
/* Finds lines and inlined functions in a file's DWARF. A unit is indexed on the first lookup in it. */
#pragma once

#include "native/elf_file.h"

#define MAX_DWARF_BYTES (512u << 20) /* all sections, decompressed */
#define MAX_INLINE_DEPTH 64

/* The strings are not sanitized, and live as long as the debug_info. Any of them may be NULL. */
struct source_frame {
	const char *symbol;
	const char *file;
	const char *directory; /* what `file` is relative to */
	int line;
};

struct debug_info;

/* Where a supplementary file is: it is `fd`, or if that is -1 it is looked for inside `root`. Both are borrowed. */
struct shared_dwarf {
	int fd;
	int root;
};

/* Returns how much memory the DWARF would take, with that of its supplementary file. */
uint64_t debug_info__size(const struct elf_file *file, struct shared_dwarf where);

/*
 * Borrows the file, and `damage`, in which later calls also record faults. Returns NULL if the file has no DWARF, or
 * more than `max_bytes` of it. If that is 0, DWARF of more than MAX_DWARF_BYTES counts as damage instead.
 */
struct debug_info *debug_info__open(const struct elf_file *file, struct shared_dwarf where, uint64_t max_bytes,
				    GError **damage);
void debug_info__close(struct debug_info *info);

/* Fills in the function at the address and those inlined into it, outermost first. Returns how many. */
unsigned debug_info__lookup(struct debug_info *info, uint64_t address, struct source_frame frames[MAX_INLINE_DEPTH]);

/* Indexes every unit, to find any damage. */
void debug_info__check(struct debug_info *info);
