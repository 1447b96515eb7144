/* SPDX-License-Identifier: MIT */
#include "builtins/names.h"

#include <string.h>

#include "builtins/definitions.h"
#include "util/compare.h"
#include "util/dotted_name.h"
#include "util/text.h"

/* The text of all candidates of a file. CPython itself takes about a twentieth of this. */
#define MAX_TEXT_BYTES (2u << 20)

/* One name of a function. */
struct candidate {
	uint64_t function;
	uint64_t address; /* of the pointer to it */
	const char *name; /* qualified; NULL if the function must stay without one */
	bool has_owner;
};

struct collection {
	GArray *candidates;
	GStringChunk *text;
	size_t text_bytes;
};

/* The slots of these types are how the interpreter calls functions and resumes coroutines, and are in most stacks. */
static bool is_machinery(const char *type)
{
	static const char *const types[] = {"object",
					    "type",
					    "function",
					    "method",
					    "instancemethod",
					    "builtin_function_or_method",
					    "builtin_method",
					    "method_descriptor",
					    "classmethod_descriptor",
					    "wrapper_descriptor",
					    "staticmethod",
					    "generator",
					    "coroutine",
					    "coroutine_wrapper",
					    "async_generator",
					    "async_generator_asend",
					    "async_generator_athrow",
					    "anext_awaitable",
					    "TaskStepMethWrapper",
					    "_asyncio.TaskStepMethWrapper",
					    "TaskWakeupMethWrapper",
					    NULL};

	return g_strv_contains(types, type);
}

/* Without its type, the name of a special method says nothing. */
static bool is_worth_showing(const struct member *member)
{
	if (!member->name)
		return false;
	return member->owner ? member->kind != MEMBER_SLOT || !is_machinery(member->owner)
			     : !g_str_has_prefix(member->name, "__");
}

/* Programs use the module `builtins` without its name, and `posix` through `os`, which has all of its public names. */
static const char *usual_owner(const struct member *member)
{
	if (!member->owner || g_str_equal(member->owner, "builtins"))
		return "";
	return g_str_equal(member->owner, "posix") && *member->name != '_' ? "os" : member->owner;
}

static void add_candidate(void *context, const struct member *member)
{
	struct collection *collection = context;
	struct candidate candidate = {member->function, member->address, .has_owner = member->owner};

	if (is_worth_showing(member) && collection->text_bytes < MAX_TEXT_BYTES) {
		const char *owner = usual_owner(member);
		g_autofree char *name = g_strconcat(owner, *owner && *member->name ? "." : "", member->name, NULL);

		collection->text_bytes += strlen(name);
		candidate.name = g_string_chunk_insert(collection->text, name);
	}
	g_array_append_val(collection->candidates, candidate);
}

/* Groups the candidates by function and then by pointer. Those with an owner come first. */
static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(a->function, b->function) ?: COMPARE(a->address, b->address) ?: b->has_owner - a->has_owner;
}

/* Takes all candidates of one function, and the number of pointers to it in the file's data. */
static void add_names(GArray *names, const struct candidate *first, const struct candidate *end, unsigned pointers)
{
	struct named_function function = {.start = first->function};

	for (const struct candidate *it = first; it < end; it++) {
		bool is_new_pointer = it == first || it->address != it[-1].address;

		pointers -= is_new_pointer;
		if ((is_new_pointer || it->has_owner) && (!it->name || !name_set__add(&function.names, it->name)))
			return;
	}
	/* Any other pointer is in a table that is not understood, where the function may have another name. */
	if (!pointers)
		g_array_append_val(names, function);
}

/* Returns a count for each candidate. The first candidate of each function gets the number of pointers to that. */
static unsigned *count_pointers(const struct constants *constants, const GArray *candidates)
{
	unsigned *counts = g_new0(unsigned, candidates->len);

	for (unsigned i = 0; i < constants->pointers->len; i++) {
		const struct pointer *pointer = &g_array_index(constants->pointers, struct pointer, i);
		unsigned first = ranges__count_below(candidates, pointer->target);

		if (first < candidates->len &&
		    g_array_index(candidates, struct candidate, first).function == pointer->target)
			counts[first] += constants__has(constants, pointer->address);
	}
	return counts;
}

/* Returns "numpy._core." for a file in site-packages/numpy/_core. Elsewhere the path does not tell. */
static char *package_of(const char *path)
{
	const char *root = g_strrstr(path, "/site-packages/") ?: g_strrstr(path, "/dist-packages/");
	const char *start = root ? strchr(root + 1, '/') + 1 : text__base_name(path);
	g_autofree char *package = g_strndup(start, text__base_name(path) - start), *module = NULL;

	if (strchr(package, '.'))
		return g_strdup("");
	module = g_strconcat(g_strdelimit(package, "/", '.'), "m", NULL);
	return g_strdup(dotted_name__is_valid(module) ? package : "");
}

static bool uses_pyo3(const struct constants *constants)
{
	const struct section_bytes *strings = &constants->sections[SECTION_STRINGS];

	/* This is the module of its exception for panics. */
	return strings->bytes && memmem(strings->bytes, strings->size, "pyo3_runtime", strlen("pyo3_runtime"));
}

GArray *builtin_names__find(const struct elf_file *file, const struct constants *constants, const GArray *ranges,
			    const char *path, GStringChunk *text)
{
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
	g_autofree char *package = package_of(path),
			*module = g_strndup(text__base_name(path), strcspn(text__base_name(path), "."));
	g_autofree unsigned *pointers = NULL;
	struct collection collection = {.candidates = candidates, .text = text};
	struct table_walk walk = {.constants = constants, .handler = add_candidate, .context = &collection};
	GArray *names = g_array_new(FALSE, FALSE, sizeof(struct named_function));

	definitions__find(&walk, package, module);
	if (uses_pyo3(constants))
		definitions__find_pyo3(&walk, file, ranges);
	/* With some tables unread, a function could lack one of its names. */
	if (!constants->is_whole || walk.steps == MAX_TABLE_STEPS)
		return names;
	g_array_sort(candidates, compare_candidates);
	pointers = count_pointers(constants, candidates);
	for (unsigned first = 0, end = 0; first < candidates->len; first = end) {
		const struct candidate *all = (const struct candidate *)candidates->data;

		while (end < candidates->len && all[end].function == all[first].function)
			end++;
		add_names(names, all + first, all + end, pointers[first]);
	}
	return names;
}
