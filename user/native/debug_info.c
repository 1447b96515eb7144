/* SPDX-License-Identifier: MIT */
#include "native/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>

#include "native/debug_file.h"
#include "native/ranges.h"
#include "util/budget.h"
#include "util/descriptor.h"

#define MAX_CPU_SECONDS 5 /* for all lookups in one file */
#define MAX_NESTING 256
#define STEPS_PER_CLOCK_CHECK 4096

#define MALFORMED "its DWARF is malformed"

/* A range of code, and the unit or function that it belongs to. */
struct code_range {
	struct address_range range;
	Dwarf_Die owner;
};

struct debug_info {
	Dwarf *dwarf;
	GArray *units;
	GHashTable *functions; /* for each unit by its offset, an array of struct code_range */
	GError **damage;

	struct elf_file *shared_file; /* the supplementary file, or NULL */
	Dwarf *shared;

	struct budget budget;
	uint64_t steps;
	bool is_out_of_time;
};

static void check_budget(struct debug_info *info)
{
	info->is_out_of_time = !budget__has_time(&info->budget);
	if (info->is_out_of_time)
		elf_file__note_damage(info->damage, "its DWARF takes more than 5 s to read");
}

static void stop_budget(struct debug_info *info)
{
	budget__stop(&info->budget);
	check_budget(info);
}

/* Every loop over DWARF calls this. Reading the clock is a system call, so it is done only now and then. */
static bool has_time(struct debug_info *info)
{
	if (++info->steps % STEPS_PER_CLOCK_CHECK == 0)
		check_budget(info);
	return !info->is_out_of_time;
}

/* Takes libdw's usual result: 0 for another, 1 for the end, -1 for an error. */
static bool has_more(struct debug_info *info, int result)
{
	if (result < 0)
		elf_file__note_damage(info->damage, MALFORMED);
	return result == 0 && has_time(info);
}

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

/* Returns how much memory the sections would take. Counting stops once that is over the limit. */
static uint64_t size_of_sections(const struct elf_file *file)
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

/* The sections are checked before libdw gets them, since it reads them all and trusts their sizes and strings. */
static Dwarf *load(const struct elf_file *file)
{
	GElf_Shdr header;
	Dwarf *dwarf;

	/* Finding a section by name also proves that the names are readable, without which nothing was measured. */
	if (!elf_file__section_named(file, ".debug_info", &header) &&
	    !elf_file__section_named(file, ".debug_str", &header))
		return NULL;
	/* A .zdebug section keeps its decompressed size where size_of_sections() does not look. */
	for (struct section section = {0}; next_section(file, &section);) {
		if (g_str_has_prefix(section.name, ".z") || !elf_file__load(file, &section.header))
			return NULL;
	}
	dwarf = dwarf_begin_elf(elf_file__handle(file), DWARF_C_READ, NULL);
	if (dwarf && !terminate_strings(file))
		dwarf_end(g_steal_pointer(&dwarf));
	return dwarf;
}

static Dwarf *begin(struct debug_info *info, const struct elf_file *file)
{
	Dwarf *dwarf = NULL;

	if (size_of_sections(file) > MAX_DWARF_BYTES)
		elf_file__note_damage(info->damage, "its DWARF is over 512 MiB");
	else if (!(dwarf = load(file)))
		elf_file__note_damage(info->damage, MALFORMED ", or compressed in a way that krait does not read");
	return dwarf;
}

static int open_shared_part(const struct elf_file *file, struct shared_dwarf where)
{
	return where.fd >= 0 ? fcntl(where.fd, F_DUPFD_CLOEXEC, 0) : debug_file__find_shared(file, where.root);
}

/* Unless it is given the supplementary file, libdw opens whatever path the link names, in krait's own root. */
static bool attach_shared_part(struct debug_info *info, const struct elf_file *file, struct shared_dwarf where)
{
	auto_close int fd = -1;
	const void *build_id;
	const char *path;

	/* libdw accepts several names for the link's section, so only it can tell whether there is one. */
	if (!dwelf_dwarf_gnu_debugaltlink(info->dwarf, &path, &build_id))
		return true;
	fd = open_shared_part(file, where);
	info->shared_file = elf_file__open(fd);
	if (info->shared_file) {
		info->shared = begin(info, info->shared_file);
		elf_cntl(elf_file__handle(info->shared_file), ELF_C_FDDONE);
	}
	if (!info->shared || dwelf_dwarf_gnu_debugaltlink(info->shared, &path, &build_id)) {
		elf_file__note_damage(info->damage, "the shared part of its DWARF (.gnu_debugaltlink) was not found");
		return false;
	}
	dwarf_setalt(info->dwarf, info->shared);
	return true;
}

static void add_ranges(struct debug_info *info, GArray *index, Dwarf_Die *die)
{
	struct code_range code_range = {.owner = *die};
	Dwarf_Addr base;
	ptrdiff_t next = 0;

	/* Code that the linker dropped is at address 0. */
	while (has_time(info) &&
	       (next = dwarf_ranges(die, next, &base, &code_range.range.start, &code_range.range.end)) > 0) {
		if (code_range.range.start && code_range.range.start < code_range.range.end)
			g_array_append_val(index, code_range);
	}
	if (next < 0)
		elf_file__note_damage(info->damage, MALFORMED);
}

/* This does not use .debug_aranges, since clang leaves that out. */
static void index_units(struct debug_info *info)
{
	size_t header_size;
	Dwarf_Die unit;

	for (Dwarf_Off offset = 0, next;
	     has_more(info, dwarf_nextcu(info->dwarf, offset, &next, &header_size, NULL, NULL, NULL)); offset = next) {
		int tag = dwarf_offdie(info->dwarf, offset + header_size, &unit) ? dwarf_tag(&unit) : 0;

		if (tag == DW_TAG_compile_unit || tag == DW_TAG_partial_unit || tag == DW_TAG_type_unit ||
		    tag == DW_TAG_skeleton_unit)
			add_ranges(info, info->units, &unit);
		else
			elf_file__note_damage(info->damage, MALFORMED);
	}
	ranges__sort(info->units);
}

static bool has_dwarf(const struct elf_file *file)
{
	GElf_Shdr header;

	return elf_file__section_named(file, ".debug_info", &header) && header.sh_type != SHT_NOBITS;
}

uint64_t debug_info__size(const struct elf_file *file, struct shared_dwarf where)
{
	auto_close int fd = has_dwarf(file) ? open_shared_part(file, where) : -1;
	auto_free(elf_file) *shared = elf_file__open(fd);

	return has_dwarf(file) ? size_of_sections(file) + (shared ? size_of_sections(shared) : 0) : 0;
}

struct debug_info *debug_info__open(const struct elf_file *file, struct shared_dwarf where, uint64_t max_bytes,
				    GError **damage)
{
	struct debug_info *info;

	if (!has_dwarf(file) || (max_bytes && debug_info__size(file, where) > max_bytes))
		return NULL;
	info = g_new0(struct debug_info, 1);
	info->damage = damage;
	info->budget.limit_ns = MAX_CPU_SECONDS * NS_PER_SECOND;
	info->units = g_array_new(FALSE, FALSE, sizeof(struct code_range));
	info->functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	budget__start(&info->budget);
	info->dwarf = begin(info, file);
	if (info->dwarf && attach_shared_part(info, file, where))
		index_units(info);
	stop_budget(info);
	return info;
}

void debug_info__close(struct debug_info *info)
{
	if (!info)
		return;
	g_array_unref(info->units);
	g_hash_table_unref(info->functions);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	elf_file__close(info->shared_file);
	g_free(info);
}

static bool can_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type || tag == DW_TAG_enumeration_type;
}

static GArray *functions_of(struct debug_info *info, Dwarf_Die unit)
{
	GArray *functions = g_hash_table_lookup(info->functions, GSIZE_TO_POINTER(dwarf_dieoffset(&unit)));
	g_autoptr(GArray) parents = NULL;

	if (functions)
		return functions;
	functions = g_array_new(FALSE, FALSE, sizeof(struct code_range));
	g_hash_table_insert(info->functions, GSIZE_TO_POINTER(dwarf_dieoffset(&unit)), functions);
	parents = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
	g_array_append_val(parents, unit);
	while (parents->len) {
		Dwarf_Die die = g_array_index(parents, Dwarf_Die, parents->len - 1);

		g_array_set_size(parents, parents->len - 1);
		for (int result = dwarf_child(&die, &die); has_more(info, result);
		     result = dwarf_siblingof(&die, &die)) {
			if (dwarf_tag(&die) == DW_TAG_subprogram)
				add_ranges(info, functions, &die);
			else if (can_hold_functions(dwarf_tag(&die)))
				g_array_append_val(parents, die);
		}
	}
	ranges__sort(functions);
	return functions;
}

/* Moves `scope` to its child that contains the address. Returns false if none does. */
static bool descend(struct debug_info *info, Dwarf_Die *scope, uint64_t address)
{
	Dwarf_Die die;

	for (int result = dwarf_child(scope, &die); has_more(info, result); result = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    dwarf_haspc(&die, address) > 0) {
			*scope = die;
			return true;
		}
	}
	return false;
}

/* A mangled linkage name includes namespaces and classes. A C function's is only an alias, so it is not used. */
static const char *symbol_of(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	const char *mangled = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

	return mangled && (g_str_has_prefix(mangled, "_Z") || g_str_has_prefix(mangled, "_R")) ? mangled
											       : dwarf_diename(die);
}

static void set_call_site(struct source_frame *caller, Dwarf_Die *inlined, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) == 0 &&
	    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) == 0 && line <= INT32_MAX &&
	    dwarf_getsrcfiles(unit, &files, NULL) == 0) {
		caller->file = dwarf_filesrc(files, file, NULL, NULL);
		caller->line = (int)line;
	}
}

static unsigned look_in_unit(struct debug_info *info, Dwarf_Die unit, uint64_t address, struct source_frame *frames)
{
	const struct code_range *function = ranges__find(functions_of(info, unit), address);
	Dwarf_Die scope = function ? function->owner : unit;
	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
	unsigned count = 1;
	Dwarf_Line *line;

	frames[0] = (struct source_frame){.symbol = function ? symbol_of(&scope) : NULL, .directory = directory};
	for (int depth = 0; function && depth < MAX_NESTING && descend(info, &scope, address); depth++) {
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		set_call_site(&frames[count - 1], &scope, &unit);
		if (count == MAX_INLINE_DEPTH)
			return count;
		frames[count++] = (struct source_frame){.symbol = symbol_of(&scope), .directory = directory};
	}
	/* The search may have stopped short of the function that the line belongs to. */
	if (info->is_out_of_time)
		return 0;
	line = dwarf_getsrc_die(&unit, address);
	if (line && dwarf_lineno(line, &frames[count - 1].line) == 0)
		frames[count - 1].file = dwarf_linesrc(line, NULL, NULL);
	return count;
}

unsigned debug_info__lookup(struct debug_info *info, uint64_t address, struct source_frame frames[MAX_INLINE_DEPTH])
{
	const struct code_range *unit = info->is_out_of_time ? NULL : ranges__find(info->units, address);
	unsigned count;

	if (!unit)
		return 0;
	budget__start(&info->budget);
	count = look_in_unit(info, unit->owner, address, frames);
	stop_budget(info);
	return count;
}

void debug_info__check(struct debug_info *info)
{
	budget__start(&info->budget);
	for (unsigned i = 0; i < info->units->len && has_time(info); i++)
		functions_of(info, g_array_index(info->units, struct code_range, i).owner);
	stop_budget(info);
}
