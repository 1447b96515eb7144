/* SPDX-License-Identifier: MIT */
#include "cython/module.h"

#include <string.h>

#include "cython/survey.h"
#include "cython/symbol.h"
#include "util/text.h"

#define MAX_MODULES 16
#define MAX_MODULE_CANDIDATES 256

struct cython_module {
	const struct elf_file *file;
	const GArray *ranges;
	bool has_dwarf;
	struct survey *survey; /* taken on first need */
};

static bool section_holds(const struct elf_file *file, const char *section, const char *text)
{
	size_t size;
	const char *bytes = elf_file__section_bytes(file, section, &size);

	return bytes && memmem(bytes, size, text, strlen(text));
}

/* Every module adds its own frames to tracebacks, and imports "cython_runtime". The cheap tests come first. */
static bool is_cython_module(const struct elf_file *file)
{
	return elf_file__is_64_bit(file) && section_holds(file, ".dynstr", "PyTraceBack_Here") &&
	       !elf_file__symbol(file, "PyTraceBack_Here") && section_holds(file, ".rodata", "cython_runtime");
}

struct cython_module *cython_module__open(const struct elf_file *file, const GArray *ranges, bool has_dwarf)
{
	struct elf_file *passing = elf_file__reopen(file);
	bool is_cython = is_cython_module(passing ?: file);
	struct cython_module *module;

	elf_file__close(passing);
	if (!is_cython)
		return NULL;
	module = g_new(struct cython_module, 1);
	*module = (struct cython_module){.file = file, .ranges = ranges, .has_dwarf = has_dwarf};
	return module;
}

void cython_module__close(struct cython_module *module)
{
	if (module)
		survey__free(module->survey);
	g_free(module);
}

/* The traceback of a module's own statements is "init shop.ledger". The names belong to the file. */
static GPtrArray *module_names(const struct elf_file *file)
{
	static const char prefix[] = "init ";
	GPtrArray *names = g_ptr_array_new();
	size_t size;
	const char *next = elf_file__section_bytes(file, ".rodata", &size), *end = next + size;

	for (int i = 0; next && i < MAX_MODULE_CANDIDATES && names->len < MAX_MODULES; i++) {
		next = memmem(next, end - next, prefix, strlen(prefix));
		if (!next)
			break;
		next += strlen(prefix);
		if (memchr(next, 0, MIN(end - next, MAX_CYTHON_NAME_BYTES)) && cython_name__is_valid(next))
			g_ptr_array_add(names, (char *)next);
	}
	return names;
}

static struct survey *survey_of(struct cython_module *module)
{
	if (!module->survey) {
		struct elf_file *passing = elf_file__reopen(module->file);
		g_autoptr(GPtrArray) names = module_names(passing ?: module->file);

		module->survey = survey__take(passing ?: module->file, module->ranges, names);
		elf_file__close(passing);
	}
	return module->survey;
}

/* Any def function is in a method table, unless it fills a slot or belongs to a property. */
static bool could_exist(const struct survey *survey, const char *name)
{
	return cython_name__is_special(name) || survey__has_method(survey, cython_name__last(name)) ||
	       survey__has_traceback(survey, name);
}

/* Returns NULL unless just one reading fits the module. */
static const char *choose_reading(struct survey *survey, const GPtrArray *readings, uint64_t start)
{
	const char *own = survey__function(survey, start).name, *possible = NULL, *traced = NULL;
	unsigned possible_count = 0, traced_count = 0;

	for (unsigned i = 0; i < readings->len; i++) {
		const char *reading = readings->pdata[i];

		if (readings->len == 1 || (own && g_str_equal(own, reading)))
			return survey__keep(survey, reading);
		if (could_exist(survey, reading)) {
			possible = reading;
			possible_count++;
		}
		if (survey__has_traceback(survey, reading)) {
			traced = reading;
			traced_count++;
		}
	}
	if (possible_count == 1)
		return survey__keep(survey, possible);
	return traced_count == 1 ? survey__keep(survey, traced) : NULL;
}

static struct cython_function named(enum cython_role role, const char *name)
{
	return (struct cython_function){.role = name ? role : CYTHON_NOT, .name = name};
}

/*
 * A compiler often inlines all of a property or a __cinit__ into its shim. Without DWARF to show it there, the shim
 * must take its name, or the function would vanish from the stack.
 */
static struct cython_function from_shim(struct cython_module *module, uint64_t start)
{
	if (start && !module->has_dwarf && survey__can_raise(survey_of(module), start)) {
		struct cython_function inlined = survey__function(module->survey, start);

		if (inlined.name && cython_name__is_special(inlined.name))
			return inlined;
	}
	return (struct cython_function){.role = CYTHON_HELPER};
}

static struct cython_function from_symbol(struct cython_module *module, uint64_t start, const char *symbol)
{
	g_autoptr(GPtrArray) readings = g_ptr_array_new_with_free_func(g_free);

	switch (cython_symbol__parse(symbol, readings)) {
	case SYMBOL_FOREIGN:
		break;
	case SYMBOL_HELPER:
		return (struct cython_function){.role = CYTHON_HELPER};
	case SYMBOL_SHIM:
		return from_shim(module, start);
	case SYMBOL_WRAPPER:
		return named(CYTHON_WRAPPER, choose_reading(survey_of(module), readings, start));
	case SYMBOL_BODY:
	case SYMBOL_CDEF:
		return named(CYTHON_BODY, choose_reading(survey_of(module), readings, start));
	case SYMBOL_LAMBDA:
		return named(CYTHON_BODY, survey__lambda(survey_of(module), readings->pdata[0]));
	case SYMBOL_GENERATOR:
	case SYMBOL_MODULE:
		return named(CYTHON_BODY, survey__function(survey_of(module), start).name);
	}
	return (struct cython_function){.role = CYTHON_NOT};
}

struct cython_function cython_module__function(struct cython_module *module, uint64_t start, const char *symbol)
{
	struct cython_function function =
		symbol ? from_symbol(module, start, symbol) : survey__function(survey_of(module), start);

	if (function.name)
		function.source = survey__source(module->survey, function.name);
	return function;
}

char *cython_module__qualify(struct cython_module *module, uint64_t address, const char *name, const char *path,
			     const char *by_dwarf)
{
	/* A fused function's specialisation is "scale[double]", and the module's own statements are "PyInit_ledger". */
	const char *types = strchrnul(name, '['), *file = text__base_name(path), *qualified = by_dwarf, *source;
	g_autofree char *plain =
		g_str_has_prefix(name, "PyInit") ? g_strdup("<module>") : g_strndup(name, types - name);

	/* What Cython supplies has a label for a file, and the same one in every class. */
	if (!strchr(file, '.'))
		return NULL;
	if (!qualified || !g_str_equal(cython_name__of_code(qualified), plain))
		qualified = survey__qualify(survey_of(module), address, plain);
	if (!qualified)
		return NULL;
	/* An inline function from a .pxd file belongs to another module, and may have a namesake in this one. */
	source = survey__source(survey_of(module), qualified);
	if (source ? !g_str_equal(source, file) : g_str_has_suffix(file, ".pxd"))
		return NULL;
	return g_strconcat(qualified, types, NULL);
}
