/* SPDX-License-Identifier: MIT */
/* A file's static data as it is after loading: strings, numbers, and pointers to the file's own code and data. */
#pragma once

#include "native/elf_file.h"
#include "native/ranges.h"

#define WORD sizeof(uint64_t)

struct pointer {
	uint64_t address;
	uint64_t target;
};

enum data_section {
	SECTION_STRINGS,   /* .rodata */
	SECTION_RELOCATED, /* .data.rel.ro */
	SECTION_WRITABLE,  /* .data */
	DATA_SECTIONS
};

struct section_bytes {
	uint64_t address;
	const char *bytes; /* they belong to the file */
	size_t size;
};

struct constants {
	GArray *pointers; /* of struct pointer, in order */
	bool is_whole;    /* false if there were too many pointers to keep */
	struct section_bytes sections[DATA_SECTIONS];
	struct address_range code; /* the section .text */
};

/* Leaves out what cannot be read. The file must stay open. */
struct constants constants__read(const struct elf_file *file);
void constants__clear(struct constants *constants);

/* Whether the address is in one of the sections. */
bool constants__has(const struct constants *constants, uint64_t address);

/* Returns 0 if there is no pointer at the address, or one into another file. */
uint64_t constants__pointer(const struct constants *constants, uint64_t address);

/* Returns the word that the file has at the address, or 0 outside the sections. For a pointer it means nothing. */
uint64_t constants__number(const struct constants *constants, uint64_t address);

/* Returns NULL if there is no read-only string there, or if it is too long to be a name. */
const char *constants__string(const struct constants *constants, uint64_t address);

/* Returns so many read-only bytes, which need not end with a zero, or NULL. */
const char *constants__bytes(const struct constants *constants, uint64_t address, size_t size);
