/* SPDX-License-Identifier: MIT */
#include "cython/tables.h"

#include <string.h>

#include "cython/symbol.h"

/*
 * Offsets in PyMethodDef, PyGetSetDef, PyType_Spec, PyType_Slot and PyTypeObject, which are the same in every version
 * of CPython. Those in a type count from its tp_name, since the size of the object header before that varies.
 */
#define METHOD_FUNCTION 8
#define METHOD_FLAGS 16
#define METHOD_SIZE 32
#define PROPERTY_GET 8
#define PROPERTY_SET 16
#define PROPERTY_SIZE 40
#define SPEC_SLOTS 24
#define SLOT_FUNCTION 8
#define SLOT_SIZE 16
#define TYPE_SIZES 8
#define TYPE_DEALLOC 24
#define TYPE_ASYNC 56
#define TYPE_NUMBER 72
#define TYPE_SEQUENCE 80
#define TYPE_METHODS 208
#define TYPE_PROPERTIES 224

#define MAX_TYPE_ENTRIES (1 << 17)

/* The slots that Cython fills with the wrapper itself, and that belong to exactly one special method. */
static const struct {
	unsigned table; /* the offset of the pointer to the table that has the slot, or 0 if the type has it */
	unsigned offset;
	const char *name;
} slots[] = {
	{0, 64, "__repr__"},           {0, 96, "__hash__"},           {0, 104, "__call__"},
	{0, 112, "__str__"},           {0, 192, "__iter__"},          {0, 200, "__next__"},
	{TYPE_ASYNC, 0, "__await__"},  {TYPE_ASYNC, 8, "__aiter__"},  {TYPE_ASYNC, 16, "__anext__"},
	{TYPE_NUMBER, 72, "__bool__"}, {TYPE_SEQUENCE, 0, "__len__"}, {TYPE_SEQUENCE, 56, "__contains__"},
};

struct walk {
	const struct constants *constants;
	const struct flow *flow;
	table_entry_handler *handler;
	void *context;
	unsigned type_entries;
};

static const char *name_at(const struct walk *walk, uint64_t address)
{
	const char *name = constants__string(walk->constants, constants__pointer(walk->constants, address));

	return name && cython_name__is_valid(name) ? name : NULL;
}

static const struct code_part *function_at(const struct walk *walk, uint64_t address)
{
	return flow__part_at(walk->flow, constants__pointer(walk->constants, address));
}

static void report(const struct walk *walk, uint64_t address, struct table_entry entry)
{
	entry.part = function_at(walk, address);
	if (constants__pointer(walk->constants, address))
		walk->handler(walk->context, &entry);
}

static void walk_type(struct walk *walk, uint64_t address, const char *type)
{
	uint64_t method = constants__pointer(walk->constants, address + TYPE_METHODS);
	uint64_t property = constants__pointer(walk->constants, address + TYPE_PROPERTIES);
	const char *name;

	for (; method && walk->type_entries++ < MAX_TYPE_ENTRIES && (name = name_at(walk, method));
	     method += METHOD_SIZE)
		report(walk, method + METHOD_FUNCTION, (struct table_entry){TABLE_METHOD, NULL, type, name});
	for (; property && walk->type_entries++ < MAX_TYPE_ENTRIES && name_at(walk, property);
	     property += PROPERTY_SIZE) {
		report(walk, property + PROPERTY_GET, (struct table_entry){.kind = TABLE_PROPERTY, .type = type});
		report(walk, property + PROPERTY_SET, (struct table_entry){.kind = TABLE_PROPERTY, .type = type});
	}
	for (size_t i = 0; i < G_N_ELEMENTS(slots) && walk->type_entries++ < MAX_TYPE_ENTRIES; i++) {
		uint64_t table =
			slots[i].table ? constants__pointer(walk->constants, address + slots[i].table) : address;

		if (table)
			report(walk, table + slots[i].offset,
			       (struct table_entry){TABLE_SLOT, NULL, type, slots[i].name});
	}
}

/* From Cython 3.1, its own types are described by a PyType_Spec. Before that they are static type objects. */
static void walk_runtime_type(struct walk *walk, uint64_t address)
{
	uint64_t slot = constants__pointer(walk->constants, address + SPEC_SLOTS);

	if (function_at(walk, address + TYPE_DEALLOC)) {
		for (size_t i = 0; i < G_N_ELEMENTS(slots); i++) {
			if (!slots[i].table)
				report(walk, address + slots[i].offset, (struct table_entry){.kind = TABLE_RUNTIME});
		}
		return;
	}
	for (; slot && walk->type_entries++ < MAX_TYPE_ENTRIES &&
	       constants__pointer(walk->constants, slot + SLOT_FUNCTION);
	     slot += SLOT_SIZE)
		report(walk, slot + SLOT_FUNCTION, (struct table_entry){.kind = TABLE_RUNTIME});
}

/* A module that uses memory views gets these types of Cython's under its own name. */
static bool is_memory_view_type(const char *type)
{
	return g_strv_contains((const char *[]){"array", "memoryview", "_memoryviewslice", "Enum", NULL},
			       cython_name__last(type));
}

/* Nothing marks a table, so each pointer to a valid name is tried as the start of a method entry or of a type. */
void tables__for_each(const struct constants *constants, const struct flow *flow, table_entry_handler *handler,
		      void *context)
{
	struct walk walk = {.constants = constants, .flow = flow, .handler = handler, .context = context};

	for (unsigned i = 0; i < constants->pointers->len; i++) {
		uint64_t address = g_array_index(constants->pointers, struct pointer, i).address;
		const char *name = name_at(&walk, address);

		if (!name)
			continue;
		if (!strchr(name, '.')) {
			if (!constants__pointer(constants, address + METHOD_FLAGS))
				report(&walk, address + METHOD_FUNCTION,
				       (struct table_entry){TABLE_METHOD, .name = name});
		} else if (constants__pointer(constants, address + TYPE_SIZES)) {
			continue;
		} else if (g_str_has_prefix(name, "_cython_")) {
			walk_runtime_type(&walk, address);
		} else if (function_at(&walk, address + TYPE_DEALLOC) && !is_memory_view_type(name)) {
			walk_type(&walk, address, name);
		}
	}
}
