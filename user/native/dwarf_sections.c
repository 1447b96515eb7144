/* SPDX-License-Identifier: MIT */
#include "native/dwarf_sections.h"

#include <string.h>

struct section {
	Elf_Scn *handle;
	GElf_Shdr header;
	const char *name;
};

/* libdw picks sections by name, whatever their type and flags. Every name that it knows contains "debug". */
static bool next_section(const struct elf_file *file, struct section *section)
{
	while ((section->handle = elf_nextscn(elf_file__handle(file), section->handle))) {
		if (!gelf_getshdr(section->handle, &section->header) || section->header.sh_type == SHT_NOBITS)
			continue;
		section->name = elf_file__section_name(file, &section->header);
		if (section->name && strstr(section->name, "debug"))
			return true;
	}
	return false;
}

uint64_t dwarf_sections__size(const struct elf_file *file)
{
	uint64_t total = 0;

	for (struct section section = {0}; total <= MAX_DWARF_BYTES && next_section(file, &section);) {
		GElf_Chdr compressed;

		total += MIN(section.header.sh_size, MAX_DWARF_BYTES + 1);
		if (total <= MAX_DWARF_BYTES && section.header.sh_flags & SHF_COMPRESSED &&
		    elf_file__load(file, &section.header) && gelf_getchdr(section.handle, &compressed))
			total += MIN(compressed.ch_size, MAX_DWARF_BYTES + 1);
	}
	return total;
}

static bool is_called(const struct section *section, const char *ending)
{
	g_autofree char *split = g_strconcat(ending, ".dwo", NULL);

	return g_str_has_suffix(section->name, ending) || g_str_has_suffix(section->name, split);
}

/*
 * libdw 0.188 lets a string run past the end of its section, so a string table must end with a zero. The last entry of
 * the last unit can hold a string too. A valid unit with code ends with a zero, so one is written there.
 */
static bool terminate_strings(const struct elf_file *file)
{
	for (struct section section = {0}; next_section(file, &section);) {
		bool has_units = is_called(&section, "debug_info") || is_called(&section, "debug_types");
		bool is_table = is_called(&section, "debug_str") || is_called(&section, "debug_line_str");
		Elf_Data *data = has_units || is_table ? elf_getdata(section.handle, NULL) : NULL;
		char *last = data && data->d_buf && data->d_size ? (char *)data->d_buf + data->d_size - 1 : NULL;

		if (last && *last && is_table)
			return false;
		if (last)
			*last = '\0';
	}
	return true;
}

Dwarf *dwarf_sections__load(const struct elf_file *file)
{
	GElf_Shdr header;
	Dwarf *dwarf;

	/* Finding a section by name also proves that the names are readable, without which nothing was measured. */
	if (dwarf_sections__size(file) > MAX_DWARF_BYTES || (!elf_file__section_named(file, ".debug_info", &header) &&
							     !elf_file__section_named(file, ".debug_str", &header)))
		return NULL;
	/* A .zdebug section keeps its decompressed size where dwarf_sections__size() does not look. */
	for (struct section section = {0}; next_section(file, &section);) {
		if (g_str_has_prefix(section.name, ".z") || !elf_file__load(file, &section.header))
			return NULL;
	}
	dwarf = dwarf_begin_elf(elf_file__handle(file), DWARF_C_READ, NULL);
	if (dwarf && !terminate_strings(file))
		dwarf_end(g_steal_pointer(&dwarf));
	return dwarf;
}
