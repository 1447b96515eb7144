/* SPDX-License-Identifier: MIT */
/*
 * Nothing marks a definition. Each has a pointer to its name, so every such pointer is tried as each kind of struct,
 * and counts only if all the words around it are what that struct could hold.
 */
#include "builtins/definitions.h"

#include <string.h>

#define MODULE_METHODS 24
#define ID_TYPE_NAME 95
#define ID_MODULE_NAME 100
#define MAX_SLOT_ID 255

/*
 * The shape of a struct has a letter for each word: '0' for zero, 'n' for a number of at most 32 bits, 'f' for a
 * function or NULL, 'p' for any other pointer or NULL, and '?' for anything.
 */
#define METHOD_SHAPE "?f?p"
#define SPEC_SHAPE "??np"
/* This begins four words before the name, at ob_type. */
#define MODULE_SHAPE "0000?p?ppfff"
/* This begins at ob_size, and ends at tp_weaklist. */
#define TYPE_SHAPE "0?nnfnffpfpppfffffpnpfff?ffpppppff?fffffp0000"

static bool fits(const struct constants *constants, uint64_t address, char letter)
{
	uint64_t pointer = constants__pointer(constants, address), number = constants__number(constants, address);

	switch (letter) {
	case '0':
		return !pointer && !number;
	case 'n':
		/* In a program with a fixed address, a number can look like a pointer. */
		return number <= UINT32_MAX && (!pointer || pointer == number);
	case 'f':
		return pointer ? !constants__has(constants, pointer) : !number;
	case 'p':
		return pointer ? !ranges__contains(&constants->code, pointer) : !number;
	default:
		return true;
	}
}

static bool has_shape(const struct constants *constants, uint64_t address, const char *shape)
{
	for (; *shape && fits(constants, address, *shape); address += WORD)
		shape++;
	return !*shape;
}

/* Whether there is a reference count before an ob_type. In a free-threaded build, a word of zero lies between them. */
static bool is_object(const struct constants *constants, uint64_t type)
{
	uint64_t count = constants__number(constants, type - WORD) ? type - WORD : type - 2 * WORD;

	return constants__number(constants, count) && !constants__pointer(constants, count);
}

static bool is_method(const struct table_walk *walk, uint64_t address)
{
	const char *name = tables__name_at(walk, address);

	return name && !strchr(name, '.') &&
	       tables__are_method_flags(constants__number(walk->constants, address + METHOD_FLAGS)) &&
	       has_shape(walk->constants, address, METHOD_SHAPE);
}

static bool is_module(const struct table_walk *walk, uint64_t address)
{
	return has_shape(walk->constants, address - 4 * WORD, MODULE_SHAPE) &&
	       is_object(walk->constants, address - 4 * WORD) &&
	       is_method(walk, constants__pointer(walk->constants, address + MODULE_METHODS));
}

static bool is_type(const struct constants *constants, uint64_t address)
{
	return has_shape(constants, address - WORD, TYPE_SHAPE) && is_object(constants, address - 2 * WORD);
}

/* Above the id, a PySlot has 16 bits of flags and 32 that are reserved. */
static bool is_slot(const struct constants *constants, uint64_t address)
{
	uint64_t number = constants__number(constants, address);

	return number <= UINT32_MAX && number & SLOT_ID_MASK && (number & SLOT_ID_MASK) <= MAX_SLOT_ID &&
	       !constants__pointer(constants, address);
}

static bool is_slot_table(struct table_walk *walk, uint64_t address)
{
	uint64_t end = address;

	while (is_slot(walk->constants, end) && tables__step(walk))
		end += SLOT_BYTES;
	return end > address && constants__has(walk->constants, end) && has_shape(walk->constants, end, "00");
}

static bool is_spec(struct table_walk *walk, uint64_t address)
{
	return has_shape(walk->constants, address, SPEC_SHAPE) &&
	       !constants__pointer(walk->constants, address + TYPE_SIZE) &&
	       is_slot_table(walk, constants__pointer(walk->constants, address + SPEC_SLOTS));
}

/* From Python 3.15 a table of slots can define a module or type alone. Returns its start if this is the name in one. */
static uint64_t slot_table_around(struct table_walk *walk, uint64_t address)
{
	uint64_t start = address - SLOT_VALUE, id = constants__number(walk->constants, start) & SLOT_ID_MASK;

	if ((id != ID_TYPE_NAME && id != ID_MODULE_NAME) || !is_slot_table(walk, start))
		return 0;
	while (is_slot(walk->constants, start - SLOT_BYTES) && tables__step(walk))
		start -= SLOT_BYTES;
	return start;
}

void definitions__find(struct table_walk *walk, const char *package, const char *module_name)
{
	const struct constants *constants = walk->constants;
	g_autofree char *qualified = g_strconcat(package, module_name, NULL);

	for (unsigned i = 0; i < constants->pointers->len; i++) {
		const struct pointer *pointer = &g_array_index(constants->pointers, struct pointer, i);
		uint64_t address = pointer->address, slots;
		const char *name =
			constants__bytes(constants, pointer->target, 1) ? tables__name_at(walk, address) : NULL;
		const char *module = name && g_str_equal(name, module_name) ? qualified : name;

		if (!name)
			continue;
		if (is_method(walk, address))
			tables__report(walk, (struct member){MEMBER_METHOD, address + METHOD_FUNCTION, .name = name});
		if (is_module(walk, address))
			tables__walk_methods(walk, constants__pointer(constants, address + MODULE_METHODS), module);
		else if (is_spec(walk, address))
			tables__walk_slots(walk, constants__pointer(constants, address + SPEC_SLOTS), name);
		else if ((slots = slot_table_around(walk, address)))
			tables__walk_slots(walk, slots, module);
		else if (is_type(constants, address))
			tables__walk_type(walk, address, name);
	}
}
