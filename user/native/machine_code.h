/* SPDX-License-Identifier: MIT */
/* Questions about a file's instructions that its symbols and unwind entries do not answer. */
#pragma once

#include "native/elf_file.h"
#include "native/ranges.h"

/* Whether the function that starts at `start` has set up its frame pointer, and not given it back, at `address`. */
bool machine_code__has_frame_pointer(const struct elf_file *file, uint64_t start, uint64_t address, bool is_caller);

/* Whether the function calls through this slot of the global offset table, directly or by way of a stub. */
bool machine_code__calls_slot(const struct elf_file *file, const struct address_range *function, uint64_t slot);

/* The one of `ranges` that the function jumps into again and again: its rarely run part. NULL if there is none. */
const struct address_range *machine_code__cold_part(const struct elf_file *file, const struct address_range *function,
						    const GArray *ranges);
