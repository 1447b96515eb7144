/* SPDX-License-Identifier: MIT */
/* Reads .eh_frame, which has a frame description entry (FDE) for each function, or part of one, that can be unwound. */
#pragma once

#include <elfutils/libdw.h>

#include "native/elf_file.h"
#include "native/ranges.h"

/* The pointers are into the file's section. */
struct frame_entry {
	struct address_range range;
	const Dwarf_CIE *common; /* the common information entry (CIE), which many FDEs share */
	bool is_signal_frame;
	const uint8_t *instructions;
	const uint8_t *instructions_end;
};

typedef void frame_entry_handler(void *context, const struct frame_entry *entry);

/* Calls the handler for each valid entry that can be found. `damage` may be NULL. */
void eh_frame__for_each(const struct elf_file *file, frame_entry_handler *handler, void *context, GError **damage);

/* Returns a sorted array of struct address_range. A function's cold part has a range of its own. */
GArray *eh_frame__ranges(const struct elf_file *file);
