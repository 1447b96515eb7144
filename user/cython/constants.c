/* SPDX-License-Identifier: MIT */
#include "cython/constants.h"

#include <string.h>

#include "arch/arch.h"
#include "cython/symbol.h"

#define MAX_POINTERS (1 << 18)
#define WORD sizeof(uint64_t)

static void add_pointer(GArray *pointers, uint64_t address, uint64_t target)
{
	if (pointers->len < MAX_POINTERS)
		g_array_append_vals(pointers, &(struct pointer){address, target}, 1);
}

static void read_relocations(const struct elf_file *file, GArray *pointers)
{
	Elf_Data *table = elf_file__section_data(file, ".rela.dyn");
	GElf_Rela entry;

	for (int i = 0; table && gelf_getrela(table, i, &entry); i++) {
		if (GELF_R_TYPE(entry.r_info) == arch.relative_relocation)
			add_pointer(pointers, entry.r_offset, entry.r_addend);
	}
}

/*
 * A packed relocation stores the target in the pointer itself. An even entry of the table is the address of one
 * pointer. An odd entry is a bitmap that says which of the next 63 words are pointers.
 */
static void read_packed_relocations(const struct elf_file *file, const char *section, GArray *pointers)
{
	size_t table_size, size = 0;
	const char *table = elf_file__section_bytes(file, ".relr.dyn", &table_size);
	const char *data = table ? elf_file__section_bytes(file, section, &size) : NULL;
	uint64_t base = elf_file__section_address(file, section), next = 0;

	for (size_t i = 0; size >= WORD && i < MIN(table_size / WORD, MAX_POINTERS); i++) {
		uint64_t entry, target, address, bits;

		memcpy(&entry, table + i * WORD, WORD);
		address = entry & 1 ? next : entry;
		bits = entry & 1 ? entry >> 1 : 1;
		next = address + (entry & 1 ? 63 : 1) * WORD;
		for (; bits; bits >>= 1, address += WORD) {
			if (bits & 1 && address - base <= size - WORD) {
				memcpy(&target, data + (address - base), WORD);
				add_pointer(pointers, address, target);
			}
		}
	}
}

struct constants constants__read(const struct elf_file *file)
{
	struct constants constants = {.pointers = g_array_new(FALSE, FALSE, sizeof(struct pointer)),
				      .strings_address = elf_file__section_address(file, ".rodata")};

	constants.strings = elf_file__section_bytes(file, ".rodata", &constants.strings_size);
	read_relocations(file, constants.pointers);
	read_packed_relocations(file, ".data.rel.ro", constants.pointers);
	read_packed_relocations(file, ".data", constants.pointers);
	ranges__sort(constants.pointers);
	return constants;
}

uint64_t constants__pointer(const struct constants *constants, uint64_t address)
{
	const struct pointer *pointer = ranges__at_or_before(constants->pointers, address);

	return pointer && pointer->address == address ? pointer->target : 0;
}

const char *constants__string(const struct constants *constants, uint64_t address)
{
	uint64_t offset = address - constants->strings_address;

	if (!address || offset >= constants->strings_size ||
	    !memchr(constants->strings + offset, 0, MIN(constants->strings_size - offset, MAX_CYTHON_NAME_BYTES)))
		return NULL;
	return constants->strings + offset;
}
