/* SPDX-License-Identifier: MIT */
#include "native/symbols.h"

#include <string.h>

static const char *add_table(GArray *symbols, const struct elf_file *file, GElf_Word type)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file__section_of_type(file, type, &header);
	Elf_Data *table = elf_file__data(section);
	Elf_Data *names = table ? elf_file__data(elf_getscn(elf_file__handle(file), header.sh_link)) : NULL;
	GElf_Sym raw;

	if (!section || !header.sh_size)
		return NULL;
	if (!names || !names->d_size || ((const char *)names->d_buf)[names->d_size - 1])
		return "a symbol table is malformed, cut short, or over 64 MiB";
	for (int i = 1; gelf_getsym(table, i, &raw); i++) {
		struct symbol symbol = {.range = {raw.st_value, raw.st_value + raw.st_size}};

		if (GELF_ST_TYPE(raw.st_info) != STT_FUNC || raw.st_shndx == SHN_UNDEF || raw.st_name >= names->d_size)
			continue;
		symbol.name = (const char *)names->d_buf + raw.st_name;
		if (*symbol.name)
			g_array_append_val(symbols, symbol);
	}
	return NULL;
}

const char *symbols__add(GArray *symbols, const struct elf_file *file)
{
	const char *exported = add_table(symbols, file, SHT_DYNSYM);
	const char *all = add_table(symbols, file, SHT_SYMTAB);

	return exported ? exported : all;
}

/* `write` before `__write`. Among equals the first stays, which is the exported one if there is one. */
static bool is_better(const struct symbol *candidate, const struct symbol *kept)
{
	return (candidate->name[0] != '_') > (kept->name[0] != '_');
}

void symbols__sort(GArray *symbols)
{
	struct symbol *all = (struct symbol *)symbols->data;
	unsigned kept = 0;

	ranges__sort(symbols);
	for (unsigned i = 0; i < symbols->len; i++) {
		struct symbol *last = kept ? &all[kept - 1] : NULL;

		if (last && last->range.start == all[i].range.start) {
			last->name = is_better(&all[i], last) ? all[i].name : last->name;
			last->range.end = MAX(last->range.end, all[i].range.end);
		} else if (!last || all[i].range.start >= last->range.end || all[i].range.end >= last->range.end) {
			/* One that lies within another would hide the rest of that. */
			all[kept++] = all[i];
		}
	}
	g_array_set_size(symbols, kept);
}
