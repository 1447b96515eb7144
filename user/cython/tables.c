/* SPDX-License-Identifier: MIT */
#include "cython/tables.h"

#include <string.h>

#include "builtins/tables.h"
#include "cython/symbol.h"

enum table_owner {
	OWNER_MODULE, /* the table comes from the module's source */
	OWNER_RUNTIME_TYPE,
	OWNER_RUNTIME_SPEC,
};

struct filter {
	const struct flow *flow;
	table_entry_handler *handler;
	void *context;
	enum table_owner owner;
};

/* Whether Cython fills the slot with the wrapper itself, and the slot belongs to exactly one special method. */
static bool holds_wrapper(const char *slot)
{
	static const char *const slots[] = {"__repr__", "__hash__",     "__call__",  "__str__",   "__iter__",
					    "__next__", "__await__",    "__aiter__", "__anext__", "__bool__",
					    "__len__",  "__contains__", NULL};

	return slot && g_strv_contains(slots, slot);
}

static void pass_on(void *context, const struct member *member)
{
	const struct filter *filter = context;
	struct table_entry entry = {.part = flow__part_at(filter->flow, member->function)};

	if (member->kind == MEMBER_SLOT ? filter->owner != OWNER_RUNTIME_SPEC && !holds_wrapper(member->name)
					: filter->owner != OWNER_MODULE)
		return;
	if (filter->owner != OWNER_MODULE)
		entry.kind = TABLE_RUNTIME;
	else if (member->kind == MEMBER_PROPERTY)
		entry = (struct table_entry){TABLE_PROPERTY, entry.part, .type = member->owner};
	else
		entry = (struct table_entry){member->kind == MEMBER_SLOT ? TABLE_SLOT : TABLE_METHOD, entry.part,
					     member->owner, member->name};
	filter->handler(filter->context, &entry);
}

/* A module that uses memory views gets these types of Cython's under its own name. */
static bool is_memory_view_type(const char *type)
{
	return g_strv_contains((const char *[]){"array", "memoryview", "_memoryviewslice", "Enum", NULL},
			       cython_name__last(type));
}

/* From Cython 3.1, its own types are described by a PyType_Spec. Before that they are static type objects. */
static void try_type(struct table_walk *walk, struct filter *filter, uint64_t address, const char *name)
{
	bool is_static = flow__part_at(filter->flow, constants__pointer(walk->constants, address + TYPE_DEALLOC));

	if (g_str_has_prefix(name, "_cython_"))
		filter->owner = is_static ? OWNER_RUNTIME_TYPE : OWNER_RUNTIME_SPEC;
	if (filter->owner == OWNER_RUNTIME_SPEC)
		tables__walk_slots(walk, constants__pointer(walk->constants, address + SPEC_SLOTS), name);
	else if (is_static && !is_memory_view_type(name))
		tables__walk_type(walk, address, name);
	filter->owner = OWNER_MODULE;
}

/* Nothing marks a table, so each pointer to a valid name is tried as the start of a method entry or of a type. */
void cython_tables__for_each(const struct constants *constants, const struct flow *flow, table_entry_handler *handler,
			     void *context)
{
	struct filter filter = {.flow = flow, .handler = handler, .context = context};
	struct table_walk walk = {.constants = constants, .handler = pass_on, .context = &filter};

	for (unsigned i = 0; i < constants->pointers->len; i++) {
		uint64_t address = g_array_index(constants->pointers, struct pointer, i).address;
		const char *name = tables__name_at(&walk, address);

		if (name && !strchr(name, '.') && !constants__pointer(constants, address + METHOD_FLAGS))
			tables__report(&walk, (struct member){MEMBER_METHOD, address + METHOD_FUNCTION, .name = name});
		else if (name && strchr(name, '.') && !constants__pointer(constants, address + TYPE_SIZE))
			try_type(&walk, &filter, address, name);
	}
}
