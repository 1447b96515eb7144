/* SPDX-License-Identifier: MIT */
/* What a library's data holds once it is loaded: strings, and pointers into the library itself. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "native/elf_file.h"
#include "native/ranges.h"

struct pointer {
	struct address_range place;
	uint64_t target;
};

struct constants {
	GArray *pointers; /* of struct pointer, in order */
	const char *strings;
	size_t strings_size;
	uint64_t strings_address;
};

/* Borrows the file. What cannot be read is left out. */
struct constants *constants__read(const struct elf_file *file);
void constants__free(struct constants *constants);

/* Returns 0 if there is no pointer at the address. */
uint64_t constants__pointer(const struct constants *constants, uint64_t address);

/* Returns NULL if there is no read-only string there, or it is too long for a name. */
const char *constants__string(const struct constants *constants, uint64_t address);
