/* SPDX-License-Identifier: MIT */
/* The function symbols of a file, by address. */
#pragma once

#include "native/elf_file.h"
#include "native/ranges.h"

struct symbol {
	struct address_range range; /* empty if the symbol gives no size */
	const char *name;           /* not sanitized; it belongs to the file */
	bool is_exported;
};

/* Appends the file's .dynsym and .symtab to an array of struct symbol. */
void symbols__add(GArray *symbols, const struct elf_file *file, GError **damage);

/* Sorts them for ranges__find(). Of several names for one address, only the best known is kept. */
void symbols__sort(GArray *symbols);
