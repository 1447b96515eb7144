/* SPDX-License-Identifier: MIT */
/* A library's constant data as it is after loading: strings, and the pointers into the library that relocations set. */
#pragma once

#include "native/elf_file.h"
#include "native/ranges.h"

struct pointer {
	uint64_t address;
	uint64_t target;
};

struct constants {
	GArray *pointers;    /* of struct pointer, in order */
	const char *strings; /* the section .rodata, which belongs to the file */
	size_t strings_size;
	uint64_t strings_address;
};

/* Leaves out what cannot be read. The caller frees `pointers`. */
struct constants constants__read(const struct elf_file *file);

/* Returns 0 if there is no pointer at the address. */
uint64_t constants__pointer(const struct constants *constants, uint64_t address);

/* Returns NULL if there is no read-only string there, or if it is too long to be a name. */
const char *constants__string(const struct constants *constants, uint64_t address);
