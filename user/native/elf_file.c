/* SPDX-License-Identifier: MIT */
#include "native/elf_file.h"

#include <gelf.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "native/arch.h"

struct elf_file {
	Elf *elf;
	int fd;
};

/* Beyond these, a header's count says to look elsewhere for one that can be billions. */
static bool has_plain_counts(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return header.narrow.e_phnum != PN_XNUM && (header.narrow.e_shnum || !header.narrow.e_shoff);
	return header.wide.e_phnum != PN_XNUM && (header.wide.e_shnum || !header.wide.e_shoff);
}

struct elf_file *elf_file__open(int fd)
{
	struct elf_file *file;
	GElf_Ehdr header;
	Elf *elf;

	if (!has_plain_counts(fd))
		return NULL;
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	if (!elf || !gelf_getehdr(elf, &header) || (header.e_type != ET_EXEC && header.e_type != ET_DYN)) {
		elf_end(elf);
		return NULL;
	}
	file = g_new(struct elf_file, 1);
	*file = (struct elf_file){.elf = elf, .fd = fd};
	return file;
}

void elf_file__close(struct elf_file *file)
{
	if (file)
		elf_end(file->elf);
	g_free(file);
}

Elf *elf_file__handle(const struct elf_file *file)
{
	return file->elf;
}

bool elf_file__is_64_bit(const struct elf_file *file)
{
	return gelf_getclass(file->elf) == ELFCLASS64;
}

bool elf_file__text(const struct elf_file *file, uint64_t *file_offset, uint64_t *address)
{
	uint64_t page = sysconf(_SC_PAGESIZE);
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X) {
			*file_offset = segment.p_offset / page * page;
			*address = segment.p_vaddr / page * page;
			return true;
		}
	}
	return false;
}

bool elf_file__read(const struct elf_file *file, uint64_t address, void *copy, size_t size)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		uint64_t start = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && start < segment.p_filesz && size <= segment.p_filesz - start)
			return pread(file->fd, copy, size, (off_t)(segment.p_offset + start)) == (ssize_t)size;
	}
	return false;
}

Elf_Data *elf_file__data(Elf_Scn *section)
{
	GElf_Shdr header;
	Elf_Data *data;

	if (!section || !gelf_getshdr(section, &header) || header.sh_size > MAX_SECTION_BYTES)
		return NULL;
	data = elf_getdata(section, NULL);
	return data && data->d_buf ? data : NULL;
}

static bool string_is(const Elf_Data *strings, size_t offset, const char *name)
{
	size_t size = strlen(name) + 1;

	return offset < strings->d_size && size <= strings->d_size - offset &&
	       memcmp((const char *)strings->d_buf + offset, name, size) == 0;
}

Elf_Scn *elf_file__section_of_type(const struct elf_file *file, GElf_Word type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	}
	return NULL;
}

Elf_Scn *elf_file__section_named(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	Elf_Data *names;
	size_t index;

	if (elf_getshdrstrndx(file->elf, &index) || !(names = elf_file__data(elf_getscn(file->elf, index))))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (gelf_getshdr(section, header) && string_is(names, header->sh_name, name))
			return section;
	}
	return NULL;
}

/* Returns the symbol's index in the table of this type, or 0. */
static int find_symbol(const struct elf_file *file, GElf_Word table_type, const char *name, GElf_Sym *symbol)
{
	GElf_Shdr header;
	Elf_Scn *table = elf_file__section_of_type(file, table_type, &header);
	Elf_Data *names = table ? elf_file__data(elf_getscn(file->elf, header.sh_link)) : NULL;
	Elf_Data *symbols;

	/* Most files do not have the name at all, and then their symbols need not be read. */
	if (!names || !memmem(names->d_buf, names->d_size, name, strlen(name) + 1) ||
	    !(symbols = elf_file__data(table)))
		return 0;
	for (int i = 1; gelf_getsym(symbols, i, symbol); i++) {
		if (symbol->st_shndx != SHN_UNDEF && string_is(names, symbol->st_name, name))
			return i;
	}
	return 0;
}

uint64_t elf_file__symbol(const struct elf_file *file, const char *name)
{
	GElf_Sym symbol;

	if (find_symbol(file, SHT_DYNSYM, name, &symbol) || find_symbol(file, SHT_SYMTAB, name, &symbol))
		return symbol.st_value;
	return 0;
}

uint64_t elf_file__got_slot(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	GElf_Rela relocation;
	uint64_t index = find_symbol(file, SHT_DYNSYM, name, &symbol);
	Elf_Data *relocations = index ? elf_file__data(elf_file__section_named(file, ".rela.dyn", &header)) : NULL;

	for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
		if (GELF_R_SYM(relocation.r_info) == index && GELF_R_TYPE(relocation.r_info) == ARCH_RELOCATION_GOT)
			return relocation.r_offset;
	}
	return 0;
}

uint64_t elf_file__section_address(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	return elf_file__section_named(file, name, &header) ? header.sh_addr : 0;
}

const void *elf_file__section_bytes(const struct elf_file *file, const char *name, size_t *size)
{
	GElf_Shdr header;
	Elf_Data *data = elf_file__data(elf_file__section_named(file, name, &header));

	*size = data ? data->d_size : 0;
	return data ? data->d_buf : NULL;
}
