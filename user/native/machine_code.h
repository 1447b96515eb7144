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

/* The one of `ranges` with the most jumps to computed addresses, as in an interpreter's loop. NULL if none has many. */
const struct address_range *machine_code__dispatch_loop(const struct elf_file *file, const GArray *ranges);

/* The size of the code at `start` if a process begins in it, so that it has no caller; else 0. */
uint64_t machine_code__entry_size(const struct elf_file *file, uint64_t start);

/* Whether the code only makes a system call, branches on its result and returns, as the C library's clone() ends. */
bool machine_code__is_end_of_clone(const struct elf_file *file, uint64_t start, uint64_t size);
