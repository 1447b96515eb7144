/* SPDX-License-Identifier: MIT */
#include "symbolize/binary.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "bounds.h"
#include "native/debug_file.h"
#include "native/demangle.h"
#include "native/eh_frame.h"
#include "native/machine_code.h"
#include "native/symbols.h"
#include "native/unwinding.h"
#include "symbolize/pyx_lines.h"
#include "util/pair_index.h"
#include "util/text.h"

/* With DWARF each address has its own, and a busy library is sampled at ever more. */
#define MANY_SITES 65536

static const char *const stub_sections[] = {".plt", ".plt.sec", ".plt.got"};

/* What has been asked about one offset. Each answer is 0 until then. */
struct spot {
	uint32_t offset;
	uint32_t zero;                /* the rest of its key */
	uint8_t role;                 /* plus one */
	uint8_t has_frame_pointer[2]; /* likewise; by whether it is a caller's */
	struct site *site;
};

struct binary {
	const struct binary_source *source;
	struct module module;
	const char *problem;
	unsigned demangle_timeouts;
	GStringChunk *strings;
	GHashTable *names; /* demangled, by the symbol in `strings` */
	GHashTable *sites; /* a set, by key */
	struct pair_index spots;
	GHashTable *function_roles; /* by the function's address; the role plus one */

	struct elf_file *file;       /* NULL if it cannot be read; then the rest is empty */
	struct elf_file *debug_file; /* may be NULL */
	GArray *ranges;
	GArray *symbols;
	struct roles roles;
	struct address_range stubs[G_N_ELEMENTS(stub_sections)];

	struct budget *budget; /* the caller's, or else `unlimited` */
	struct budget unlimited;
	bool was_hurried;
	bool has_details;
	uint64_t max_dwarf_bytes;
	struct debug_info *debug_info;
	struct cython_module *cython;
	struct pyx_lines *pyx_lines;
};

/* A function, or the best that is known of one. */
struct extent {
	struct address_range range;
	const char *symbol;
	bool has_true_start;
};

/* Frees `text`. */
static const char *keep(struct binary *binary, char *text)
{
	const char *kept = g_string_chunk_insert_const(binary->strings, text ? text : "");

	g_free(text);
	return kept;
}

static const char *keep_raw(struct binary *binary, const char *raw)
{
	return keep(binary, text__from_bytes(raw, strnlen(raw, MAX_PATH_BYTES)));
}

/* libz.so.1 for libz.so.1.3.1, and ledger.so for ledger.cpython-313-x86_64-linux-gnu.so. */
static char *short_name(const struct binary *binary)
{
	g_autofree char *soname = binary->file ? elf_file__soname(binary->file) : NULL;
	const char *file_name = text__base_name(binary->source->path);
	const char *tag = strstr(file_name, ".cpython-") ?: strstr(file_name, ".abi3");
	g_autofree char *untagged = tag ? g_strdup_printf("%.*s.so", (int)(tag - file_name), file_name) : NULL;

	return text__from_string(untagged ? untagged : soname && *soname ? soname : file_name);
}

static void note(struct binary *binary, const char *problem)
{
	if (!binary->problem)
		binary->problem = problem;
}

static void open_files(struct binary *binary)
{
	const struct binary_source *source = binary->source;

	if (source->fd < 0)
		return;
	if (binary_source__has_changed(source)) {
		note(binary, "it was written to while it was mapped");
		return;
	}
	binary->file = elf_file__open(source->fd);
	if (!binary->file)
		note(binary, "it is not an ELF file, or its header is malformed");
	else if (!elf_file__has_sections(binary->file))
		note(binary, "it is cut short, or its list of sections is missing or malformed");
	if (binary->file && source->debug_fd >= 0)
		binary->debug_file = elf_file__open(source->debug_fd);
}

static GArray *function_ranges(const struct elf_file *file)
{
	struct elf_file *passing = elf_file__reopen(file);
	GArray *ranges = eh_frame__ranges(passing ?: file);

	elf_file__close(passing);
	return ranges;
}

static void find_stubs(struct binary *binary)
{
	GElf_Shdr header;

	for (size_t i = 0; i < G_N_ELEMENTS(stub_sections); i++) {
		if (elf_file__section_named(binary->file, stub_sections[i], &header))
			binary->stubs[i] = (struct address_range){header.sh_addr, header.sh_addr + header.sh_size};
	}
}

static guint hash_site(const void *key)
{
	const struct site_key *site = key;

	return site->dwarf_address ?: site->start ^ (uintptr_t)site->symbol;
}

static gboolean equal_sites(const void *left, const void *right)
{
	const struct site_key *a = left, *b = right;

	return a->start == b->start && a->symbol == b->symbol && a->dwarf_address == b->dwarf_address &&
	       a->has_true_start == b->has_true_start;
}

static struct pair_index new_spots(void)
{
	return pair_index__of(g_array_new(FALSE, FALSE, sizeof(struct spot)));
}

static void free_spots(struct pair_index *spots)
{
	g_array_unref(spots->array);
	pair_index__clear(spots);
}

struct binary *binary__open(const struct binary_source *source, uint64_t max_dwarf_bytes)
{
	struct binary *binary = g_new0(struct binary, 1);

	binary->source = source;
	binary->unlimited.limit_ns = UINT64_MAX;
	binary->budget = &binary->unlimited;
	binary->max_dwarf_bytes = max_dwarf_bytes;
	binary->strings = g_string_chunk_new(BUFSIZ);
	binary->sites = g_hash_table_new_full(hash_site, equal_sites, g_free, NULL);
	binary->names = g_hash_table_new(NULL, NULL);
	binary->spots = new_spots();
	binary->function_roles = g_hash_table_new(NULL, NULL);
	binary->symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	open_files(binary);
	binary->module = (struct module){
		.name = keep(binary, short_name(binary)),
		.path = keep_raw(binary, source->path),
		.build_id = keep(binary, binary->file ? debug_file__build_id(binary->file) : NULL),
	};
	if (!binary->file)
		return binary;

	binary->ranges = function_ranges(binary->file);
	binary->roles = roles__of(binary->file, binary->ranges, &binary->module);
	find_stubs(binary);
	note(binary, symbols__add(binary->symbols, binary->file));
	if (binary->debug_file)
		note(binary, symbols__add(binary->symbols, binary->debug_file));
	symbols__sort(binary->symbols);
	return binary;
}

void binary__set_budget(struct binary *binary, struct budget *budget)
{
	binary->budget = budget;
}

static bool has_time(struct binary *binary)
{
	if (budget__has_time(binary->budget))
		return true;
	note(binary, "its owner's files take too long to read");
	binary->was_hurried = true;
	return false;
}

bool binary__needs_reopening(const struct binary *binary)
{
	return binary && (binary->was_hurried || g_hash_table_size(binary->sites) > MANY_SITES);
}

bool binary__is_cython(const struct binary *binary)
{
	return binary->cython;
}

/* Not needed for a file whose frames are all hidden. */
static void open_details(struct binary *binary)
{
	if (binary->has_details)
		return;
	binary->has_details = true;
	if (!binary->file)
		return;
	binary->debug_info = debug_info__open(binary->debug_file ? binary->debug_file : binary->file,
					      binary->source->root, binary->max_dwarf_bytes);
	binary->cython = cython_module__open(binary->file, binary->ranges, binary->debug_info);
	binary->pyx_lines = binary->cython ? pyx_lines__new(binary->source) : NULL;
}

void binary__close(struct binary *binary)
{
	if (!binary)
		return;
	pyx_lines__free(binary->pyx_lines);
	g_clear_pointer(&binary->cython, cython_module__close);
	debug_info__close(binary->debug_info);
	g_clear_pointer(&binary->ranges, g_array_unref);
	g_array_unref(binary->symbols);
	elf_file__close(binary->debug_file);
	elf_file__close(binary->file);
	g_hash_table_unref(binary->names);
	free_spots(&binary->spots);
	g_hash_table_unref(binary->function_roles);
	g_hash_table_unref(binary->sites);
	g_string_chunk_free(binary->strings);
	g_free(binary);
}

static const char *stub_section_at(const struct binary *binary, uint64_t address)
{
	for (size_t i = 0; i < G_N_ELEMENTS(binary->stubs); i++) {
		if (address >= binary->stubs[i].start && address < binary->stubs[i].end)
			return stub_sections[0];
	}
	return NULL;
}

static struct extent extent_at(const struct binary *binary, uint64_t address)
{
	const struct symbol *symbol = ranges__at_or_before(binary->symbols, address);
	const struct address_range *entry = ranges__at_or_before(binary->ranges, address);
	bool is_unsized = symbol && symbol->range.end == symbol->range.start;
	uint64_t gap = MAX(symbol ? symbol->range.end : 0, entry ? entry->end : 0);

	if (symbol && address < symbol->range.end)
		return (struct extent){symbol->range, symbol->name, true};
	if (entry && address < entry->end)
		return (struct extent){*entry, is_unsized && symbol->range.start >= entry->start ? symbol->name : NULL,
				       true};
	/* Assembly often has neither a size nor an unwind entry. It then goes by the last known function's end. */
	if (is_unsized && symbol->range.start == gap)
		return (struct extent){{gap, address + 1}, symbol->name, true};
	return (struct extent){{gap, address + 1}, NULL, false};
}

static bool locate(const struct binary *binary, uint32_t offset, uint64_t *address, struct extent *extent)
{
	if (!binary->file || !elf_file__address_of(binary->file, offset, address))
		return false;
	*extent = extent_at(binary, *address);
	return true;
}

static enum native_role role_of_function_at(struct binary *binary, uint32_t offset)
{
	struct extent extent;
	uint64_t address;
	unsigned known;

	if (!locate(binary, offset, &address, &extent))
		return binary->roles.of_file;
	known = GPOINTER_TO_UINT(g_hash_table_lookup(binary->function_roles, GSIZE_TO_POINTER(extent.range.start)));
	if (!known) {
		known = roles__find(&binary->roles, binary->file, &extent.range, extent.symbol) + 1;
		g_hash_table_insert(binary->function_roles, GSIZE_TO_POINTER(extent.range.start),
				    GUINT_TO_POINTER(known));
	}
	return known - 1;
}

/* The result lasts until the next call. */
static struct spot *spot_at(struct binary *binary, uint32_t offset)
{
	uint32_t place = pair_index__intern(&binary->spots, &(struct spot){.offset = offset});

	return &g_array_index(binary->spots.array, struct spot, place);
}

enum native_role binary__role(struct binary *binary, uint32_t offset)
{
	struct spot *spot;

	if (!roles__vary(&binary->roles))
		return binary->roles.of_file;
	spot = spot_at(binary, offset);
	if (!spot->role)
		spot->role = role_of_function_at(binary, offset) + 1;
	return spot->role - 1;
}

bool binary__has_frame_pointer(struct binary *binary, uint32_t offset, bool is_caller)
{
	uint8_t *known = &spot_at(binary, offset)->has_frame_pointer[is_caller];
	struct extent extent;
	uint64_t address;

	if (!*known)
		*known = 1 + (locate(binary, offset, &address, &extent) && extent.has_true_start &&
			      machine_code__has_frame_pointer(binary->file, extent.range.start, address, is_caller));
	return *known - 1;
}

const char *binary__source_path(struct binary *binary, const char *file)
{
	const char *path = binary->module.path;

	if (strncmp(file, binary->module.name, strcspn(file, ".") + 1) != 0)
		return NULL;
	return keep(binary, g_strdup_printf("%.*s%s", (int)(text__base_name(path) - path), path, file));
}

static void name_as_cython(struct binary *binary, struct site_frame *frame, const struct source_frame *source,
			   uint64_t start)
{
	struct cython_function cython = cython_module__function(binary->cython, start, source->symbol);
	const char *path = cython.source;

	frame->cython = cython.role;
	if (!cython.name)
		return;
	frame->line = 0;
	pyx_lines__find(binary->pyx_lines, source, &path, &frame->line);
	frame->function = (struct function){
		.kind = KIND_CYTHON,
		.name = keep_raw(binary, cython.name),
		.file = path ? keep_raw(binary, text__base_name(path)) : binary->module.name,
	};
	frame->function.path = binary__source_path(binary, frame->function.file);
}

/* `start` is 0 for a function that was inlined. */
static struct site_frame name_frame(struct binary *binary, const struct source_frame *source, uint64_t start,
				    bool is_function)
{
	struct site_frame frame = {
		.function = {.kind = KIND_NATIVE, .file = binary->module.name, .module = &binary->module},
		.symbol = keep(binary, source->symbol ? g_strndup(source->symbol, MAX_NAME_BYTES)
						      : g_strdup_printf("0x%" PRIx64, start)),
	};

	frame.function.name = g_hash_table_lookup(binary->names, frame.symbol);
	if (!frame.function.name) {
		frame.function.name =
			has_time(binary)
				? keep(binary, demangle(frame.symbol, &binary->demangle_timeouts, binary->budget))
				: keep_raw(binary, frame.symbol);
		g_hash_table_insert(binary->names, (void *)frame.symbol, (void *)frame.function.name);
	}
	if (source->file && source->line > 0) {
		frame.function.source = keep_raw(binary, source->file);
		frame.line = source->line;
	}
	if (binary->cython && is_function)
		name_as_cython(binary, &frame, source, start);
	return frame;
}

static struct site_key key_of(const struct binary *binary, uint32_t offset)
{
	struct extent extent;
	uint64_t address;

	if (!locate(binary, offset, &address, &extent))
		return (struct site_key){.start = offset};
	return (struct site_key){.start = extent.range.start,
				 .symbol = extent.symbol ?: stub_section_at(binary, address),
				 .dwarf_address = binary->debug_info ? address : 0,
				 .has_true_start = extent.has_true_start};
}

static struct site *make_site(struct binary *binary, const struct site_key *key)
{
	struct source_frame sources[MAX_INLINE_DEPTH];
	unsigned count = 0;
	struct site *site;

	if (key->dwarf_address && has_time(binary))
		count = debug_info__lookup(binary->debug_info, key->dwarf_address, sources);
	if (!count)
		sources[count++] = (struct source_frame){0};
	sources[0].symbol = key->symbol ?: sources[0].symbol;
	site = g_malloc(sizeof(*site) + count * sizeof(site->frames[0]));
	*site = (struct site){.key = *key};
	site->frames[site->count++] = name_frame(binary, &sources[0], key->start, key->has_true_start);
	for (unsigned i = 1; i < count; i++) {
		if (sources[i].symbol)
			site->frames[site->count++] = name_frame(binary, &sources[i], 0, true);
	}
	return site;
}

static struct site *find_site(struct binary *binary, uint32_t offset)
{
	struct site_key key;
	struct site *site;

	if (!binary->has_details && has_time(binary)) {
		budget__start(binary->budget);
		open_details(binary);
		budget__stop(binary->budget);
	}
	key = key_of(binary, offset);
	site = g_hash_table_lookup(binary->sites, &key);
	if (!site) {
		budget__start(binary->budget);
		site = make_site(binary, &key);
		budget__stop(binary->budget);
		g_hash_table_add(binary->sites, site);
	}
	site->is_recent = true;
	return site;
}

struct site *binary__site(struct binary *binary, uint32_t offset)
{
	struct spot *spot = spot_at(binary, offset);

	if (!spot->site)
		spot->site = find_site(binary, offset);
	return spot->site;
}

static gboolean age_site(void *key, G_GNUC_UNUSED void *value, G_GNUC_UNUSED void *context)
{
	struct site *site = key;
	bool is_stale = !site->is_recent;

	site->is_recent = false;
	return is_stale;
}

void binary__age(struct binary *binary)
{
	/* These are quickly found again. */
	free_spots(&binary->spots);
	binary->spots = new_spots();
	g_hash_table_foreach_remove(binary->sites, age_site, NULL);
}

const char *binary__qualify(struct binary *binary, uint32_t offset, const char *name, const char *path)
{
	const char *by_dwarf = NULL;
	g_autofree char *qualified = NULL;
	const struct site *site = binary__site(binary, offset);
	uint64_t address;

	if (!binary->cython || !elf_file__address_of(binary->file, offset, &address))
		return NULL;
	/* The inline function that fires the event is there too, so DWARF always gives more than one frame. */
	for (unsigned i = 0; site->count > 1 && i < site->count; i++) {
		if (site->frames[i].function.kind == KIND_CYTHON)
			by_dwarf = site->frames[i].function.name;
	}
	qualified = cython_module__qualify(binary->cython, address, name, path, by_dwarf);
	return qualified ? keep_raw(binary, qualified) : NULL;
}

const char *binary__problem(const struct binary *binary)
{
	return binary->problem ? binary->problem : binary->debug_info ? debug_info__problem(binary->debug_info) : NULL;
}

const char *binary__check(struct binary *binary)
{
	struct unwinding table = unwinding__build(binary->file);

	note(binary, table.problem);
	unwinding__clear(&table);
	open_details(binary);
	if (binary->debug_info)
		debug_info__check(binary->debug_info);
	return binary__problem(binary);
}
