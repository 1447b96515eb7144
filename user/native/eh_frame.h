/* SPDX-License-Identifier: MIT */
/* The entries of a file's .eh_frame section: one for each function, or part of one, that can be unwound. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>

#include "native/elf_file.h"
#include "native/ranges.h"

/* The pointers are into the file's section. */
struct frame_entry {
	struct address_range range;
	const Dwarf_CIE *common;
	bool is_signal_frame;
	const uint8_t *instructions;
	const uint8_t *instructions_end;
};

typedef void frame_entry_handler(void *context, const struct frame_entry *entry);

/* Returns NULL, or what is wrong with the section. Entries before the fault, and sound ones after it, are handled. */
const char *eh_frame__for_each(const struct elf_file *file, frame_entry_handler *handler, void *context);

/* An array of struct address_range, in order. A function's rarely run part (".cold") has a range of its own. */
GArray *eh_frame__ranges(const struct elf_file *file);
