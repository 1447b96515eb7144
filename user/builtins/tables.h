/* SPDX-License-Identifier: MIT */
/*
 * Reads the tables in a file's data through which CPython calls C functions: those of methods (PyMethodDef), of
 * properties (PyGetSetDef), and of a type's slots (PyTypeObject, PyType_Spec and PySlot).
 */
#pragma once

#include "native/constants.h"

enum member_kind {
	MEMBER_METHOD,   /* or a function of a module */
	MEMBER_PROPERTY, /* its getter or its setter */
	MEMBER_SLOT,
};

/* One pointer to a function in a table. The strings are not sanitized, and last only while the handler runs. */
struct member {
	enum member_kind kind;
	uint64_t address;  /* of the pointer */
	uint64_t function; /* what it points to */
	const char *owner; /* the name of the module or type; NULL if nothing in the data ties the table to one */
	const char *name;  /* NULL for a slot that has no name here; empty for the slot that calls the type itself */
};

/* A pass over the tables of one file. Set the first three members. */
struct table_walk {
	const struct constants *constants;
	void (*handler)(void *context, const struct member *member);
	void *context;
	unsigned steps; /* for all tables together; the walk reports nothing more after MAX_TABLE_STEPS */
};

/* CPython itself takes about 12,000. */
#define MAX_TABLE_STEPS (1 << 19)

/* Counts a step, and returns false if there have been too many. */
static inline bool tables__step(struct table_walk *walk)
{
	walk->steps += walk->steps < MAX_TABLE_STEPS;
	return walk->steps < MAX_TABLE_STEPS;
}

/* Offsets in a PyMethodDef, which begins with its name. */
#define METHOD_FUNCTION 8
#define METHOD_FLAGS 16

/* Offsets in a PyTypeObject count from its tp_name, since the size of the object header before that varies. */
#define TYPE_SIZE 8
#define TYPE_DEALLOC 24

/* A PyType_Spec also begins with its name and size. */
#define SPEC_SLOTS 24

/* Offsets in a PyType_Slot, and in the PySlot of Python 3.15. Both begin with an id of 16 bits. */
#define SLOT_VALUE 8
#define SLOT_BYTES 16
#define SLOT_ID_MASK 0xffff

/* Returns the dotted name that a pointer at this address points to, or NULL if it is no such pointer. */
const char *tables__name_at(const struct table_walk *walk, uint64_t address);

/* Whether these are the flags of one of CPython's calling conventions. */
bool tables__are_method_flags(uint64_t flags);

/* Calls the handler with the pointer at `member.address`, unless there is none. */
void tables__report(struct table_walk *walk, struct member member);

/* These report all members of what is at an address. A slot that serves two special methods is reported twice. */
void tables__walk_methods(struct table_walk *walk, uint64_t address, const char *owner);
void tables__walk_type(struct table_walk *walk, uint64_t address, const char *owner);
void tables__walk_slot(struct table_walk *walk, uint64_t address, const char *owner);
void tables__walk_slots(struct table_walk *walk, uint64_t address, const char *owner); /* up to one with the id 0 */

/* Returns the special method that the slot at this address serves first, or NULL. */
const char *tables__slot_name(const struct table_walk *walk, uint64_t address);
