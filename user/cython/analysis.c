/* SPDX-License-Identifier: MIT */
#include "cython/analysis.h"

#include <string.h>

#include "cython/symbol.h"
#include "util/text.h"

#define MAX_MODULES 16
#define MAX_MODULE_CANDIDATES 256

/* Cython's name for the function that picks a specialization of a fused function. */
#define DISPATCHER "__pyx_fused_cpdef"

/* Returns the traceback name that agrees with the function's name in a method table, if exactly one does. */
static const char *name_by_method(struct module_facts *facts, const GPtrArray *tracebacks, const char *method)
{
	struct consensus name = {0};

	for (unsigned i = 0; i < tracebacks->len; i++) {
		const char *traceback = tracebacks->pdata[i], *last = cython_name__last(traceback);

		if (g_str_equal(last, method))
			consensus__add(&name, traceback);
		else if (g_str_equal(last, DISPATCHER))
			consensus__add(&name,
				       facts__intern_joined(facts->names, traceback, last - 1 - traceback, method));
	}
	return consensus__get(&name);
}

/* Picks the function's own name from among its traceback names. Returns NULL if in doubt. */
static const char *name_by_tracebacks(struct module_facts *facts, unsigned index)
{
	const struct function_facts *function = &facts->functions[index];
	const char *method = consensus__get(&function->method), *name;
	int last;

	if (function->has_too_many_tracebacks)
		return NULL;
	if (method && (name = name_by_method(facts, function->tracebacks, method)))
		return name;
	last = function->tracebacks->len > 1 ? flow__last_mark(facts->flow, index, function->marks) : 0;
	if (last < 0)
		return NULL;
	name = function->tracebacks->pdata[last];
	if (method && !function->is_property && !cython_name__is_special(name) &&
	    !g_str_equal(cython_name__last(name), method))
		return NULL;
	return g_str_equal(cython_name__last(name), DISPATCHER) ? NULL : name;
}

/* Returns the source file that all its tracebacks name, or NULL. A name without a dot labels code of Cython's own. */
static const char *source_of(const struct function_facts *function)
{
	struct consensus file = function->file;

	if (function->callees_file.text)
		consensus__add(&file, function->callees_file.text);
	if (!consensus__get(&file) || function->callees_file.is_disputed || !strchr(file.text, '.'))
		return NULL;
	return text__base_name(file.text);
}

static struct cython_function resolve(struct module_facts *facts, unsigned index)
{
	const struct function_facts *function = &facts->functions[index];
	const char *file = source_of(function), *name = NULL;
	enum cython_role role = CYTHON_BODY;

	if (function->generator.text)
		name = consensus__get(&function->generator);
	else if (function->tracebacks)
		name = name_by_tracebacks(facts, index);
	else if (function->member.text && !function->is_helper)
		name = consensus__get(&function->member);
	else if (file && g_str_has_suffix(file, ".pxd"))
		name = consensus__get(&function->foreign);
	else if ((function->is_helper || function->is_runtime || function->is_property) && !file &&
		 !function->file.is_disputed)
		return (struct cython_function){.role = CYTHON_HELPER};
	if (!name)
		return (struct cython_function){.role = CYTHON_NOT};

	if (function->method.text && !function->is_property)
		role = CYTHON_WRAPPER;
	else if (!function->generator.text && cython_name__is_special(name))
		role = CYTHON_EITHER;
	if (file && (function->tracebacks || function->generator.text || function->foreign.text == name))
		consensus__add(&facts__intern(facts->names, name)->source, facts__intern(facts->names, file)->text);
	return (struct cython_function){.role = role, .name = name};
}

static bool are_in_same_scope(const char *name, const char *other)
{
	size_t length = cython_name__last(name) - name;

	return name != other && cython_name__last(other) == other + length && strncmp(name, other, length) == 0;
}

/* Corrects the names of wrappers and shims, by the names of the functions that they call. */
static void resolve_callers(const struct module_facts *facts, struct resolved_function *resolved, unsigned count)
{
	g_autofree struct consensus *bodies = g_new0(struct consensus, count);
	g_autofree bool *is_shared_shim = g_new0(bool, count);

	for (unsigned i = 0; i < facts->references->len; i++) {
		const struct reference *call = &g_array_index(facts->references, struct reference, i);
		const struct cython_function *from = &resolved[call->from].function, *to = &resolved[call->to].function;
		const char *method = consensus__get(&facts->functions[call->from].method);

		if (!call->is_call || !to->name)
			continue;
		if (method && to->role != CYTHON_WRAPPER && g_str_equal(cython_name__last(to->name), method))
			consensus__add(&bodies[call->from], to->name);
		/* One shim serves __setitem__ and __delitem__. It must not take the name of an inlined one. */
		if (from->role == CYTHON_EITHER && to->role == CYTHON_EITHER && are_in_same_scope(from->name, to->name))
			is_shared_shim[call->from] = true;
	}
	for (unsigned i = 0; i < count; i++) {
		if (is_shared_shim[i])
			resolved[i].function = (struct cython_function){.role = CYTHON_NOT};
		else if (consensus__get(&bodies[i]) && !resolved[i].tracebacks &&
			 resolved[i].function.role == CYTHON_NOT)
			resolved[i].function = (struct cython_function){.role = CYTHON_WRAPPER, .name = bodies[i].text};
	}
}

static void resolve_all(struct module_facts *facts, GArray *functions)
{
	unsigned count = facts->flow->parts->len;
	struct resolved_function *resolved = (struct resolved_function *)g_array_set_size(functions, count)->data;

	for (unsigned i = 0; i < count; i++) {
		resolved[i].function = resolve(facts, i);
		resolved[i].tracebacks = facts->functions[i].tracebacks;
	}
	resolve_callers(facts, resolved, count);
	/* A cold part takes the name of its function. */
	for (unsigned i = 0; i < count; i++) {
		resolved[i] = resolved[flow__part(facts->flow, i)->function];
		resolved[i].range = flow__part(facts->flow, i)->range;
	}
}

/* Finds the modules in the file by the traceback names of their top-level code. The strings belong to the file. */
static GPtrArray *module_names(const struct constants *constants)
{
	const struct section_bytes *strings = &constants->sections[SECTION_STRINGS];
	const char *next = strings->bytes, *end = next + strings->size;
	GPtrArray *names = g_ptr_array_new();

	for (int i = 0; next && i < MAX_MODULE_CANDIDATES && names->len < MAX_MODULES; i++) {
		next = memmem(next, end - next, MODULE_TRACEBACK, strlen(MODULE_TRACEBACK));
		if (!next)
			break;
		next += strlen(MODULE_TRACEBACK);
		if (memchr(next, 0, MIN(end - next, MAX_CYTHON_NAME_BYTES)) && dotted_name__is_valid(next))
			g_ptr_array_add(names, (char *)next);
	}
	return names;
}

struct analysis analysis__run(const struct elf_file *file, const GArray *ranges)
{
	struct constants constants = constants__read(file);
	struct flow flow = flow__read(file, ranges, &constants);
	g_autoptr(GPtrArray) modules = module_names(&constants);
	g_autoptr(GArray) references = g_array_new(FALSE, FALSE, sizeof(struct reference));
	g_autofree struct function_facts *functions = g_new0(struct function_facts, flow.parts->len);
	struct analysis analysis = {.functions = g_array_new(FALSE, TRUE, sizeof(struct resolved_function)),
				    .names = cython_name__new_tree(),
				    .lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
	struct module_facts facts = {analysis.names, analysis.lists, modules, &constants, &flow, functions, references};

	if (facts__collect(&facts))
		resolve_all(&facts, analysis.functions);
	for (unsigned i = 0; i < flow.parts->len; i++)
		g_clear_pointer(&functions[i].marks, g_array_unref);
	flow__clear(&flow);
	constants__clear(&constants);
	return analysis;
}
