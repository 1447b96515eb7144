/* SPDX-License-Identifier: MIT */
/*
 * An ELF file that a target maps. It is untrusted, so it is read and not mapped (it may be truncated meanwhile), and
 * a section of more than MAX_SECTION_BYTES counts as absent. Addresses are those that the file was linked at.
 */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_SECTION_BYTES (64u << 20)

struct elf_file;

/* Returns NULL if it is no ELF file. The descriptor stays the caller's, and must stay open. */
struct elf_file *elf_file__open(int fd);
void elf_file__close(struct elf_file *file);

/* A section that was read stays in memory until its file is closed. This is for those that are needed only once. */
struct elf_file *elf_file__reopen(const struct elf_file *file);

/* For what this header does not offer. Get a section's content with elf_file__data(), which keeps to the limit. */
Elf *elf_file__handle(const struct elf_file *file);
Elf_Data *elf_file__data(const struct elf_file *file, Elf_Scn *section);

/* Call it before libelf or libdw gets a section's content in any other way: a remote file is read only on request. */
bool elf_file__load(const struct elf_file *file, const GElf_Shdr *header);

/* These return NULL if there is no such section. */
Elf_Scn *elf_file__section_named(const struct elf_file *file, const char *name, GElf_Shdr *header);
Elf_Scn *elf_file__section_of_type(const struct elf_file *file, GElf_Word type, GElf_Shdr *header);

/* Returns NULL if it is malformed, or longer than any that has a meaning. The text belongs to the file. */
const char *elf_file__section_name(const struct elf_file *file, const GElf_Shdr *header);

int elf_file__fd(const struct elf_file *file);
bool elf_file__is_64_bit(const struct elf_file *file);

/* The address of the entry point. In a library it can be 0, or that of any function. */
uint64_t elf_file__entry(const struct elf_file *file);

/* The first executable segment, as the loader maps it: rounded down to a page. */
bool elf_file__text(const struct elf_file *file, uint64_t *file_offset, uint64_t *address);

/* The address of a symbol that this file defines, exported or not. Returns 0 if there is none. */
uint64_t elf_file__symbol(const struct elf_file *file, const char *name);

/* The same for an exported function, whose size it also gives. */
uint64_t elf_file__function(const struct elf_file *file, const char *name, uint64_t *size);

/* The address of the slot in the global offset table through which this file reaches a symbol, or 0. */
uint64_t elf_file__got_slot(const struct elf_file *file, const char *name);

bool elf_file__imports(const struct elf_file *file, const char *name);

/* The name by which programs link to it, or NULL. Free it with g_free(). */
char *elf_file__soname(const struct elf_file *file);

/* A loader needs none, and they are listed at the file's end. */
bool elf_file__has_sections(const struct elf_file *file);

/* Between addresses and offsets in the file. They return false for what is not loaded from it. */
bool elf_file__offset_of(const struct elf_file *file, uint64_t address, uint64_t size, uint64_t *offset);
bool elf_file__address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);

/* Returns 0 if there is no such section. */
uint64_t elf_file__section_address(const struct elf_file *file, const char *name);

/* Returns NULL if there is no such section. The bytes belong to the file. */
const void *elf_file__section_bytes(const struct elf_file *file, const char *name, size_t *size);

/* Copies the initial content of memory at an address. */
bool elf_file__read(const struct elf_file *file, uint64_t address, void *copy, size_t size);
