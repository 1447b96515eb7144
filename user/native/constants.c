/* SPDX-License-Identifier: MIT */
#include "native/constants.h"

#include <string.h>

#include "arch/arch.h"

/* The module of polars, which has 100 MiB of code, needs a quarter of these. */
#define MAX_POINTERS (1 << 19)
#define MAX_STRING_BYTES 512

static void add_pointer(GArray *pointers, uint64_t address, uint64_t target)
{
	if (pointers->len < MAX_POINTERS)
		g_array_append_vals(pointers, &(struct pointer){address, target}, 1);
}

/* A pointer to something that the file exports goes by way of its symbol, since another file could override that. */
static void read_relocations(const struct elf_file *file, GArray *pointers)
{
	Elf_Data *table = elf_file__section_data(file, ".rela.dyn"), *symbols = elf_file__section_data(file, ".dynsym");
	GElf_Rela entry;
	GElf_Sym symbol;

	for (int i = 0; table && gelf_getrela(table, i, &entry); i++) {
		if (GELF_R_TYPE(entry.r_info) == arch.relative_relocation)
			add_pointer(pointers, entry.r_offset, entry.r_addend);
		else if (GELF_R_TYPE(entry.r_info) == arch.absolute_relocation && symbols &&
			 gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol) && symbol.st_shndx != SHN_UNDEF)
			add_pointer(pointers, entry.r_offset, symbol.st_value + entry.r_addend);
	}
}

/*
 * A packed relocation stores the target in the pointer itself. An even entry of the table is the address of one
 * pointer. An odd entry is a bitmap that says which of the next 63 words are pointers.
 */
static void read_packed_relocations(const struct elf_file *file, struct constants *constants)
{
	size_t table_size;
	const char *table = elf_file__section_bytes(file, ".relr.dyn", &table_size);
	uint64_t next = 0;

	for (size_t i = 0; i < MIN(table_size / WORD, MAX_POINTERS) && constants->pointers->len < MAX_POINTERS; i++) {
		uint64_t entry, address, bits;

		memcpy(&entry, table + i * WORD, WORD);
		address = entry & 1 ? next : entry;
		bits = entry & 1 ? entry >> 1 : 1;
		next = address + (entry & 1 ? 63 : 1) * WORD;
		for (; bits; bits >>= 1, address += WORD) {
			if (bits & 1 && constants__has(constants, address))
				add_pointer(constants->pointers, address, constants__number(constants, address));
		}
	}
}

static struct address_range image_of(const struct elf_file *file)
{
	struct address_range image = {.start = UINT64_MAX};
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf_file__handle(file), i, &segment); i++) {
		if (segment.p_type == PT_LOAD)
			image = (struct address_range){MIN(image.start, segment.p_vaddr),
						       MAX(image.end, segment.p_vaddr + segment.p_memsz)};
	}
	return image;
}

/* A program with a fixed address has no relocations. Each word that holds an address in it is taken for a pointer. */
static void guess_pointers(struct constants *constants, const struct section_bytes *section, struct address_range image)
{
	for (size_t i = -section->address % WORD; i + WORD <= section->size; i += WORD) {
		uint64_t word;

		memcpy(&word, section->bytes + i, WORD);
		if (ranges__contains(&image, word))
			add_pointer(constants->pointers, section->address + i, word);
	}
}

/* Linkers nearly always write relocations in order. */
static bool is_sorted(const GArray *pointers)
{
	const struct pointer *all = (const struct pointer *)pointers->data;

	for (unsigned i = 1; i < pointers->len; i++) {
		if (all[i].address < all[i - 1].address)
			return false;
	}
	return true;
}

struct constants constants__read(const struct elf_file *file)
{
	static const char *const names[] = {
		[SECTION_STRINGS] = ".rodata", [SECTION_RELOCATED] = ".data.rel.ro", [SECTION_WRITABLE] = ".data"};
	struct constants constants = {.pointers = g_array_new(FALSE, FALSE, sizeof(struct pointer))};
	GElf_Ehdr header;
	GElf_Shdr text;
	bool is_fixed = gelf_getehdr(elf_file__handle(file), &header) && header.e_type == ET_EXEC;

	if (elf_file__section_named(file, ".text", &text))
		constants.code = (struct address_range){text.sh_addr, text.sh_addr + text.sh_size};
	for (int i = 0; i < DATA_SECTIONS; i++) {
		constants.sections[i].address = elf_file__section_address(file, names[i]);
		constants.sections[i].bytes = elf_file__section_bytes(file, names[i], &constants.sections[i].size);
	}
	for (int i = 0; is_fixed && i < DATA_SECTIONS; i++)
		guess_pointers(&constants, &constants.sections[i], image_of(file));
	read_relocations(file, constants.pointers);
	read_packed_relocations(file, &constants);
	if (!is_sorted(constants.pointers))
		ranges__sort(constants.pointers);
	constants.is_whole = constants.pointers->len < MAX_POINTERS;
	return constants;
}

void constants__clear(struct constants *constants)
{
	g_array_unref(constants->pointers);
}

uint64_t constants__pointer(const struct constants *constants, uint64_t address)
{
	const struct pointer *pointer = ranges__at_or_before(constants->pointers, address);

	return pointer && pointer->address == address ? pointer->target : 0;
}

static const char *bytes_at(const struct section_bytes *section, uint64_t address, size_t size)
{
	uint64_t offset = address - section->address;

	return offset < section->size && size <= section->size - offset ? section->bytes + offset : NULL;
}

bool constants__has(const struct constants *constants, uint64_t address)
{
	for (int i = 0; i < DATA_SECTIONS; i++) {
		if (bytes_at(&constants->sections[i], address, 1))
			return true;
	}
	return false;
}

uint64_t constants__number(const struct constants *constants, uint64_t address)
{
	uint64_t word = 0;

	for (int i = 0; i < DATA_SECTIONS; i++) {
		const char *bytes = bytes_at(&constants->sections[i], address, WORD);

		if (bytes)
			memcpy(&word, bytes, WORD);
	}
	return word;
}

const char *constants__bytes(const struct constants *constants, uint64_t address, size_t size)
{
	return address ? bytes_at(&constants->sections[SECTION_STRINGS], address, size) : NULL;
}

const char *constants__string(const struct constants *constants, uint64_t address)
{
	const struct section_bytes *strings = &constants->sections[SECTION_STRINGS];
	const char *text = constants__bytes(constants, address, 1);

	return text && memchr(text, 0, MIN(strings->bytes + strings->size - text, MAX_STRING_BYTES)) ? text : NULL;
}
