/* SPDX-License-Identifier: MIT */
#include "native/elf_file.h"

#include <gelf.h>
#include <glib.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "native/arch.h"
#include "native/sparse_copy.h"
#include "proc/file_access.h"

#define MAX_SEGMENTS 32

struct elf_file {
	Elf *elf;
	int fd;
	struct sparse_copy *copy; /* only of a remote file */
	unsigned segment_count;
	GElf_Phdr segments[MAX_SEGMENTS]; /* those that are loaded */
};

union any_header {
	Elf32_Ehdr narrow;
	Elf64_Ehdr wide;
};

static bool read_bytes(const struct elf_file *file, void *bytes, size_t size, uint64_t offset)
{
	if (!file->copy)
		return file_access__read(file->fd, bytes, size, offset);
	if (!sparse_copy__load(file->copy, offset, size))
		return false;
	memcpy(bytes, file->copy->bytes + offset, size);
	return true;
}

/* Beyond these, a header's count says to look elsewhere for one that can be billions. */
static bool has_plain_counts(union any_header header)
{
	if (memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return header.narrow.e_phnum != PN_XNUM && (header.narrow.e_shnum || !header.narrow.e_shoff);
	return header.wide.e_phnum != PN_XNUM && (header.wide.e_shnum || !header.wide.e_shoff);
}

/* A table that is not within the file is left to libelf, which treats it as it would in a local one. */
static bool load_table(struct sparse_copy *copy, uint64_t offset, uint64_t size)
{
	return offset > copy->size || sparse_copy__load(copy, offset, MIN(size, copy->size - offset));
}

static Elf *begin_in_copy(struct sparse_copy *copy, union any_header header)
{
	bool has_tables =
		header.wide.e_ident[EI_CLASS] == ELFCLASS32
			? load_table(copy, header.narrow.e_phoff, header.narrow.e_phnum * sizeof(Elf32_Phdr)) &&
				  load_table(copy, header.narrow.e_shoff, header.narrow.e_shnum * sizeof(Elf32_Shdr))
			: load_table(copy, header.wide.e_phoff, header.wide.e_phnum * sizeof(Elf64_Phdr)) &&
				  load_table(copy, header.wide.e_shoff, header.wide.e_shnum * sizeof(Elf64_Shdr));

	return has_tables ? elf_memory(copy->bytes, copy->size) : NULL;
}

static Elf *begin(struct elf_file *file)
{
	union any_header header;

	if (file_access__is_remote(file->fd) && !(file->copy = sparse_copy__new(file->fd)))
		return NULL;
	if (!read_bytes(file, &header, sizeof(header), 0) || !has_plain_counts(header))
		return NULL;
	elf_version(EV_CURRENT);
	return file->copy ? begin_in_copy(file->copy, header) : elf_begin(file->fd, ELF_C_READ, NULL);
}

struct elf_file *elf_file__open(int fd)
{
	struct elf_file *file = g_new0(struct elf_file, 1);
	GElf_Ehdr header;
	Elf *elf;

	file->fd = fd;
	elf = file->elf = begin(file);
	if (!elf || !gelf_getehdr(elf, &header) || header.e_type == ET_CORE) {
		elf_file__close(file);
		return NULL;
	}
	for (int i = 0;
	     file->segment_count < MAX_SEGMENTS && gelf_getphdr(elf, i, &file->segments[file->segment_count]); i++)
		file->segment_count += file->segments[file->segment_count].p_type == PT_LOAD;
	return file;
}

struct elf_file *elf_file__reopen(const struct elf_file *file)
{
	return elf_file__open(file->fd);
}

void elf_file__close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	sparse_copy__free(file->copy);
	g_free(file);
}

Elf *elf_file__handle(const struct elf_file *file)
{
	return file->elf;
}

int elf_file__fd(const struct elf_file *file)
{
	return file->fd;
}

bool elf_file__is_64_bit(const struct elf_file *file)
{
	return gelf_getclass(file->elf) == ELFCLASS64;
}

uint64_t elf_file__entry(const struct elf_file *file)
{
	GElf_Ehdr header;

	return gelf_getehdr(file->elf, &header) ? header.e_entry : 0;
}

#define FOR_EACH_SEGMENT(segment, file)                                                                           \
	for (const GElf_Phdr *(segment) = (file)->segments; (segment) < (file)->segments + (file)->segment_count; \
	     (segment)++)

bool elf_file__text(const struct elf_file *file, uint64_t *file_offset, uint64_t *address)
{
	uint64_t page = sysconf(_SC_PAGESIZE);

	FOR_EACH_SEGMENT(segment, file) {
		if (segment->p_flags & PF_X) {
			*file_offset = segment->p_offset / page * page;
			*address = segment->p_vaddr / page * page;
			return true;
		}
	}
	return false;
}

bool elf_file__offset_of(const struct elf_file *file, uint64_t address, uint64_t size, uint64_t *offset)
{
	FOR_EACH_SEGMENT(segment, file) {
		uint64_t start = address - segment->p_vaddr;

		if (start < segment->p_filesz && size <= segment->p_filesz - start) {
			*offset = segment->p_offset + start;
			return true;
		}
	}
	return false;
}

bool elf_file__address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	FOR_EACH_SEGMENT(segment, file) {
		if (offset - segment->p_offset < segment->p_filesz) {
			*address = segment->p_vaddr + (offset - segment->p_offset);
			return true;
		}
	}
	return false;
}

bool elf_file__read(const struct elf_file *file, uint64_t address, void *copy, size_t size)
{
	uint64_t offset;

	return elf_file__offset_of(file, address, size, &offset) && read_bytes(file, copy, size, offset);
}

bool elf_file__has_sections(const struct elf_file *file)
{
	return elf_nextscn(file->elf, NULL);
}

bool elf_file__load(const struct elf_file *file, const GElf_Shdr *header)
{
	return !file->copy || header->sh_type == SHT_NOBITS ||
	       sparse_copy__load(file->copy, header->sh_offset, header->sh_size);
}

Elf_Data *elf_file__data(const struct elf_file *file, Elf_Scn *section)
{
	GElf_Shdr header;
	Elf_Data *data;

	if (!section || !gelf_getshdr(section, &header) || header.sh_size > MAX_SECTION_BYTES ||
	    !elf_file__load(file, &header))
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

/* libelf would decompress them for libdw, which would then see other names than these. */
static const Elf_Data *section_names(const struct elf_file *file)
{
	GElf_Shdr header;
	Elf_Scn *section;
	size_t index;

	if (elf_getshdrstrndx(file->elf, &index) || !(section = elf_getscn(file->elf, index)) ||
	    !gelf_getshdr(section, &header) || header.sh_flags & SHF_COMPRESSED)
		return NULL;
	return elf_file__data(file, section);
}

const char *elf_file__section_name(const struct elf_file *file, const GElf_Shdr *header)
{
	const Elf_Data *names = section_names(file);
	const char *name = names && header->sh_name < names->d_size ? (char *)names->d_buf + header->sh_name : NULL;

	return name && memchr(name, '\0', MIN(names->d_size - header->sh_name, NAME_MAX)) ? name : NULL;
}

Elf_Scn *elf_file__section_named(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	const Elf_Data *names = section_names(file);

	for (Elf_Scn *section = NULL; names && (section = elf_nextscn(file->elf, section));) {
		if (gelf_getshdr(section, header) && string_is(names, header->sh_name, name))
			return section;
	}
	return NULL;
}

/* Returns the symbol's index in the table of this type, or 0. */
static int find_symbol(const struct elf_file *file, GElf_Word table_type, const char *name, bool is_defined,
		       GElf_Sym *symbol)
{
	GElf_Shdr header;
	Elf_Scn *table = elf_file__section_of_type(file, table_type, &header);
	Elf_Data *names = table ? elf_file__data(file, elf_getscn(file->elf, header.sh_link)) : NULL;
	Elf_Data *symbols;

	/* Most files do not have the name at all, and then their symbols need not be read. */
	if (!names || !memmem(names->d_buf, names->d_size, name, strlen(name) + 1) ||
	    !(symbols = elf_file__data(file, table)))
		return 0;
	for (int i = 1; gelf_getsym(symbols, i, symbol); i++) {
		if ((symbol->st_shndx != SHN_UNDEF) == is_defined && string_is(names, symbol->st_name, name))
			return i;
	}
	return 0;
}

uint64_t elf_file__function(const struct elf_file *file, const char *name, uint64_t *size)
{
	GElf_Sym symbol;

	if (!find_symbol(file, SHT_DYNSYM, name, true, &symbol) || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
		return 0;
	*size = symbol.st_size;
	return symbol.st_value;
}

uint64_t elf_file__symbol(const struct elf_file *file, const char *name)
{
	GElf_Sym symbol;

	if (find_symbol(file, SHT_DYNSYM, name, true, &symbol) || find_symbol(file, SHT_SYMTAB, name, true, &symbol))
		return symbol.st_value;
	return 0;
}

bool elf_file__imports(const struct elf_file *file, const char *name)
{
	GElf_Sym symbol;

	return find_symbol(file, SHT_DYNSYM, name, false, &symbol);
}

static uint64_t slot_in(const struct elf_file *file, const char *section, uint64_t symbol_index, uint64_t type)
{
	GElf_Shdr header;
	GElf_Rela relocation;
	Elf_Data *relocations = elf_file__data(file, elf_file__section_named(file, section, &header));

	for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
		if (GELF_R_SYM(relocation.r_info) == symbol_index && GELF_R_TYPE(relocation.r_info) == type)
			return relocation.r_offset;
	}
	return 0;
}

uint64_t elf_file__got_slot(const struct elf_file *file, const char *name)
{
	GElf_Sym symbol;
	uint64_t index = find_symbol(file, SHT_DYNSYM, name, true, &symbol)
				 ?: find_symbol(file, SHT_DYNSYM, name, false, &symbol);

	if (!index)
		return 0;
	return slot_in(file, ".rela.plt", index, ARCH_RELOCATION_PLT)
		       ?: slot_in(file, ".rela.dyn", index, ARCH_RELOCATION_GOT);
}

char *elf_file__soname(const struct elf_file *file)
{
	GElf_Shdr header;
	Elf_Data *entries = elf_file__data(file, elf_file__section_of_type(file, SHT_DYNAMIC, &header));
	Elf_Data *names = entries ? elf_file__data(file, elf_getscn(file->elf, header.sh_link)) : NULL;
	GElf_Dyn entry;

	for (int i = 0; names && gelf_getdyn(entries, i, &entry); i++) {
		if (entry.d_tag == DT_SONAME && entry.d_un.d_val < names->d_size)
			return g_strndup((char *)names->d_buf + entry.d_un.d_val,
					 MIN(names->d_size - entry.d_un.d_val, NAME_MAX));
	}
	return NULL;
}

uint64_t elf_file__section_address(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	return elf_file__section_named(file, name, &header) ? header.sh_addr : 0;
}

const void *elf_file__section_bytes(const struct elf_file *file, const char *name, size_t *size)
{
	GElf_Shdr header;
	Elf_Data *data = elf_file__data(file, elf_file__section_named(file, name, &header));

	*size = data ? data->d_size : 0;
	return data ? data->d_buf : NULL;
}
