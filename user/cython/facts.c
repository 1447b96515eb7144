/* SPDX-License-Identifier: MIT */
#include "cython/facts.h"

#include <string.h>

#include "cython/symbol.h"
#include "cython/tables.h"
#include "util/source_name.h"

#define MAX_STRING_LOADS 200000

/* An instruction that loads the address of a string. */
struct string_load {
	unsigned function;
	uint64_t address;
	const char *text;
};

struct name_facts *facts__intern(GTree *names, const char *text)
{
	struct name_facts *name = g_tree_lookup(names, text);

	if (!name) {
		name = g_malloc0(sizeof(*name) + strlen(text) + 1);
		memcpy(name->text, text, strlen(text));
		g_tree_insert(names, name->text, name);
	}
	return name;
}

const char *facts__intern_joined(GTree *names, const char *scope, size_t length, const char *name)
{
	g_autofree char *joined = g_strdup_printf("%.*s.%s", (int)length, scope, name);

	return facts__intern(names, joined)->text;
}

/* If the text begins with the name of a module in the file and then `separator`, returns what follows that name. */
static const char *after_module(const struct module_facts *facts, const char *text, char separator)
{
	for (unsigned i = 0; i < facts->modules->len; i++) {
		const char *module = facts->modules->pdata[i];

		if (g_str_has_prefix(text, module) && text[strlen(module)] == separator)
			return text + strlen(module);
	}
	return NULL;
}

/* Recognizes messages that only Cython's support code has. */
static bool is_helper_message(const char *text)
{
	static const char *const messages[] = {
		" while calling a Python object",
		"() needs an argument",
		"Bad call flags",
		"cfunc.to_py.",
		"View.MemoryView.",
		"name '%U' is not defined",
		"Need at least one argument, 0 given",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(messages); i++) {
		if (strstr(text, messages[i]))
			return true;
	}
	return false;
}

static void add_traceback(struct module_facts *facts, const struct string_load *load, const char *text)
{
	struct function_facts *function = &facts->functions[load->function];
	struct name_facts *name = facts__intern(facts->names, text);
	struct mark mark = {.address = load->address};

	name->is_traceback = true;
	consensus__add(&facts__intern(facts->names, cython_name__of_code(text))->qualified, name->text);
	if (g_str_has_prefix(cython_name__last(text), "lambda"))
		consensus__add(&facts__intern(facts->names, cython_name__last(text))->lambda, name->text);
	if (!function->tracebacks) {
		function->tracebacks = g_ptr_array_new();
		function->marks = g_array_new(FALSE, FALSE, sizeof(struct mark));
		g_ptr_array_add(facts->lists, function->tracebacks);
	}
	if (!g_ptr_array_find(function->tracebacks, name->text, &mark.number)) {
		mark.number = function->tracebacks->len;
		if (mark.number == MAX_MARKS) {
			function->has_too_many_tracebacks = true;
			return;
		}
		g_ptr_array_add(function->tracebacks, name->text);
	}
	g_array_append_val(function->marks, mark);
}

static void classify_string(struct module_facts *facts, const struct string_load *load)
{
	struct function_facts *function = &facts->functions[load->function];
	const char *text = load->text, *dot = strrchr(text, '.'), *in_module = after_module(facts, text, '.');
	g_autofree char *name = NULL;

	/* In the top-level module "ledger", __FILE__ is "ledger.c", which must not be taken for a function "c". */
	if (in_module == dot && source_name__is_cython_output(text))
		return;
	/* Code that Cython supplies has a label in place of a file name. */
	if (dot ? source_name__is_cython_input(text) : strstr(text, "stringsource") || strstr(text, "tree fragment")) {
		consensus__add(&function->file, facts__intern(facts->names, text)->text);
	} else if (g_str_has_prefix(text, MODULE_TRACEBACK) &&
		   after_module(facts, text + strlen(MODULE_TRACEBACK), '\0')) {
		name = g_strconcat(text + strlen(MODULE_TRACEBACK), ".<module>", NULL);
		add_traceback(facts, load, name);
	} else if (strstr(text, "non-None value to a just-started ") || strstr(text, "generator already executing")) {
		function->is_runtime = true;
	} else if (is_helper_message(text)) {
		function->is_helper = true;
		function->sets_up_functions |= g_str_equal(text, "Bad call flags for CyFunction");
	} else if (dot && dotted_name__is_valid(text) && !facts__intern(facts->names, text)->is_in_data) {
		name = cython_name__plain(text);
		if (in_module)
			add_traceback(facts, load, name);
		else
			consensus__add(&function->foreign, facts__intern(facts->names, name)->text);
	}
}

/* A generator's body loads only the last part of its name. The function that creates it loads the qualified name. */
static void match_generator(struct module_facts *facts, const struct string_load *load)
{
	struct function_facts *function = &facts->functions[load->function];
	g_autofree char *name = NULL;

	if (function->method.text || !function->creator_count)
		return;
	name = cython_name__plain(load->text);
	for (unsigned i = 0; i < function->creator_count; i++) {
		const GPtrArray *names = facts->functions[function->creators[i]].tracebacks;

		for (unsigned j = 0; names && j < names->len; j++) {
			if (g_str_equal(cython_name__last(names->pdata[j]), name))
				consensus__add(&function->generator, names->pdata[j]);
		}
	}
}

static void follow_reference(struct module_facts *facts, const struct reference *reference)
{
	struct function_facts *from = &facts->functions[reference->from], *to = &facts->functions[reference->to];

	if (reference->is_call) {
		/* If all tracebacks name the same file, the compiler moves that name into the helper that adds them. */
		if (to->file.text && !to->tracebacks && !to->foreign.text && !to->is_helper) {
			consensus__add(&from->callees_file, to->file.text);
			from->callees_file.is_disputed |= to->file.is_disputed;
		}
		to->is_helper |= from->is_runtime && !to->file.text;
	} else if (!from->tracebacks) {
		/* A function object gets the address of a helper that implements its calling convention. */
		to->is_helper |= from->sets_up_functions;
	} else if (to->creator_count < MAX_CREATORS &&
		   (!to->creator_count || to->creators[to->creator_count - 1] != reference->from)) {
		to->creators[to->creator_count++] = reference->from;
	}
}

static void add_table_entry(void *context, const struct table_entry *entry)
{
	struct module_facts *facts = context;
	g_autofree char *name = entry->name ? cython_name__plain(entry->name) : NULL;
	struct name_facts *method = NULL;
	struct function_facts *function;

	if (entry->type && !after_module(facts, entry->type, '.'))
		return;
	if (name && entry->kind == TABLE_METHOD) {
		method = facts__intern(facts->names, name);
		method->is_method = true;
	}
	if (!entry->part)
		return;
	function = &facts->functions[entry->part - flow__part(facts->flow, 0)];
	function->is_property |= entry->kind == TABLE_PROPERTY;
	function->is_runtime |= entry->kind == TABLE_RUNTIME;
	if (method)
		consensus__add(&function->method, method->text);
	if (entry->type && name)
		consensus__add(&function->member,
			       facts__intern_joined(facts->names, entry->type, strlen(entry->type), name));
}

static void scan_part(struct module_facts *facts, const struct code_part *part, GArray *loads)
{
	for (unsigned i = part->first_instruction; i < part->end_instruction; i++) {
		const struct instruction *instruction = flow__instruction(facts->flow, i);
		bool is_load = instruction->kind == INSTRUCTION_LOAD_ADDRESS;
		bool is_call = instruction->kind == INSTRUCTION_CALL || instruction->kind == INSTRUCTION_JUMP;
		const char *text = is_load ? constants__string(facts->constants, instruction->target) : NULL;
		const struct code_part *to =
			(is_load && !text) || is_call ? flow__part_at(facts->flow, instruction->target) : NULL;

		if (text && loads->len <= MAX_STRING_LOADS)
			g_array_append_vals(loads, &(struct string_load){part->function, instruction->address, text},
					    1);
		if (to && to->function != part->function)
			g_array_append_vals(facts->references,
					    &(struct reference){part->function, to->function, is_call}, 1);
	}
}

bool facts__collect(struct module_facts *facts)
{
	g_autoptr(GArray) loads = g_array_new(FALSE, FALSE, sizeof(struct string_load));
	const GArray *pointers = facts->constants->pointers;

	for (unsigned i = 0; i < pointers->len; i++) {
		const char *text =
			constants__string(facts->constants, g_array_index(pointers, struct pointer, i).target);

		if (text && after_module(facts, text, '.'))
			facts__intern(facts->names, text)->is_in_data = true;
	}
	cython_tables__for_each(facts->constants, facts->flow, add_table_entry, facts);
	for (unsigned i = 0; i < facts->flow->parts->len; i++)
		scan_part(facts, flow__part(facts->flow, i), loads);
	if (loads->len > MAX_STRING_LOADS)
		return false;
	/* Each pass needs the results of the one before. */
	for (unsigned i = 0; i < loads->len; i++)
		classify_string(facts, &g_array_index(loads, struct string_load, i));
	for (unsigned i = 0; i < facts->references->len; i++)
		follow_reference(facts, &g_array_index(facts->references, struct reference, i));
	for (unsigned i = 0; i < loads->len; i++)
		match_generator(facts, &g_array_index(loads, struct string_load, i));
	return true;
}
