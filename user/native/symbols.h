/* SPDX-License-Identifier: MIT */
/* The function symbols of a file, by address. */
#pragma once

#include "native/elf_file.h"
#include "native/ranges.h"

struct symbol {
	struct address_range range; /* empty if the symbol gives no size */
	const char *name;           /* raw bytes that belong to the file */
	bool is_exported;
};

/* Adds the file's .symtab and .dynsym to an array of struct symbol. Returns NULL, or why some could not be read. */
const char *symbols__add(GArray *symbols, const struct elf_file *file);

/* Puts them in order for ranges__find(). Of several names for one address, it keeps the one that people know. */
void symbols__sort(GArray *symbols);
