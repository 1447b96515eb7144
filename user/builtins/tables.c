/* SPDX-License-Identifier: MIT */
/* The offsets and ids here are the same in every version of CPython. */
#include "builtins/tables.h"

#include "util/dotted_name.h"

#define METHOD_BYTES 32
#define PROPERTY_GET 8
#define PROPERTY_SET 16
#define PROPERTY_BYTES 40

/* A type's pointers to further tables. */
#define TYPE_ASYNC 56
#define TYPE_NUMBER 72
#define TYPE_SEQUENCE 80
#define TYPE_MAPPING 88
#define TYPE_METHODS 208
#define TYPE_PROPERTIES 224

#define ID_METHODS 64
#define ID_PROPERTIES 73
#define ID_MODULE_METHODS 103

#define METH_VARARGS 0x1
#define METH_KEYWORDS 0x2
#define METH_NOARGS 0x4
#define METH_O 0x8
#define METH_CLASS 0x10
#define METH_STATIC 0x20
#define METH_COEXIST 0x40
#define METH_FASTCALL 0x80
#define METH_METHOD 0x200

struct slot {
	uint8_t table; /* the offset of the pointer to the table that has the slot, or 0 if the type has it */
	uint16_t offset;
	const char *names[2];
};

/*
 * The slots that have names, by their ids. The others only manage memory or attributes, and would say nothing in a
 * stack, or serve all six comparisons. An operator's slot also serves its reflected method, such as __radd__.
 */
// clang-format off
static const struct slot slots[] = {
	[3] = {TYPE_MAPPING, 16, {"__setitem__", "__delitem__"}},
	[4] = {TYPE_MAPPING, 0, {"__len__"}},          [5] = {TYPE_MAPPING, 8, {"__getitem__"}},
	[6] = {TYPE_NUMBER, 64, {"__abs__"}},          [7] = {TYPE_NUMBER, 0, {"__add__"}},
	[8] = {TYPE_NUMBER, 104, {"__and__"}},         [9] = {TYPE_NUMBER, 72, {"__bool__"}},
	[10] = {TYPE_NUMBER, 32, {"__divmod__"}},      [11] = {TYPE_NUMBER, 144, {"__float__"}},
	[12] = {TYPE_NUMBER, 232, {"__floordiv__"}},   [13] = {TYPE_NUMBER, 264, {"__index__"}},
	[14] = {TYPE_NUMBER, 152, {"__iadd__"}},       [15] = {TYPE_NUMBER, 208, {"__iand__"}},
	[16] = {TYPE_NUMBER, 248, {"__ifloordiv__"}},  [17] = {TYPE_NUMBER, 192, {"__ilshift__"}},
	[18] = {TYPE_NUMBER, 168, {"__imul__"}},       [19] = {TYPE_NUMBER, 224, {"__ior__"}},
	[20] = {TYPE_NUMBER, 184, {"__ipow__"}},       [21] = {TYPE_NUMBER, 176, {"__imod__"}},
	[22] = {TYPE_NUMBER, 200, {"__irshift__"}},    [23] = {TYPE_NUMBER, 160, {"__isub__"}},
	[24] = {TYPE_NUMBER, 256, {"__itruediv__"}},   [25] = {TYPE_NUMBER, 216, {"__ixor__"}},
	[26] = {TYPE_NUMBER, 128, {"__int__"}},        [27] = {TYPE_NUMBER, 80, {"__invert__"}},
	[28] = {TYPE_NUMBER, 88, {"__lshift__"}},      [29] = {TYPE_NUMBER, 16, {"__mul__"}},
	[30] = {TYPE_NUMBER, 48, {"__neg__"}},         [31] = {TYPE_NUMBER, 120, {"__or__"}},
	[32] = {TYPE_NUMBER, 56, {"__pos__"}},         [33] = {TYPE_NUMBER, 40, {"__pow__"}},
	[34] = {TYPE_NUMBER, 24, {"__mod__"}},         [35] = {TYPE_NUMBER, 96, {"__rshift__"}},
	[36] = {TYPE_NUMBER, 8, {"__sub__"}},          [37] = {TYPE_NUMBER, 240, {"__truediv__"}},
	[38] = {TYPE_NUMBER, 112, {"__xor__"}},
	[39] = {TYPE_SEQUENCE, 40, {"__setitem__", "__delitem__"}},
	[40] = {TYPE_SEQUENCE, 8, {"__add__"}},        [41] = {TYPE_SEQUENCE, 56, {"__contains__"}},
	[42] = {TYPE_SEQUENCE, 64, {"__iadd__"}},      [43] = {TYPE_SEQUENCE, 72, {"__imul__"}},
	[44] = {TYPE_SEQUENCE, 24, {"__getitem__"}},   [45] = {TYPE_SEQUENCE, 0, {"__len__"}},
	[46] = {TYPE_SEQUENCE, 16, {"__mul__"}},
	[50] = {0, 104, {"__call__"}},                 [59] = {0, 96, {"__hash__"}},
	[60] = {0, 272, {"__init__"}},                 [62] = {0, 192, {"__iter__"}},
	[63] = {0, 200, {"__next__"}},                 [65] = {0, 288, {"__new__"}},
	[66] = {0, 64, {"__repr__"}},                  [70] = {0, 112, {"__str__"}},
	[75] = {TYPE_NUMBER, 272, {"__matmul__"}},     [76] = {TYPE_NUMBER, 280, {"__imatmul__"}},
	[77] = {TYPE_ASYNC, 0, {"__await__"}},         [78] = {TYPE_ASYNC, 8, {"__aiter__"}},
	[79] = {TYPE_ASYNC, 16, {"__anext__"}},
	[82] = {0, 376, {""}}, /* tp_vectorcall */
};
// clang-format on

/* Python 3.15 has second ids for the slots 3 and 4. */
#define NEW_ID_SET_ITEM 90
#define NEW_ID_LENGTH 91

const char *tables__name_at(const struct table_walk *walk, uint64_t address)
{
	const char *name = constants__string(walk->constants, constants__pointer(walk->constants, address));

	return name && dotted_name__is_valid(name) ? name : NULL;
}

bool tables__are_method_flags(uint64_t flags)
{
	flags &= ~(uint64_t)(METH_CLASS | METH_STATIC | METH_COEXIST);
	return flags == METH_NOARGS || flags == METH_O || (flags & ~METH_KEYWORDS) == METH_VARARGS ||
	       (flags & ~METH_KEYWORDS) == METH_FASTCALL || flags == (METH_METHOD | METH_FASTCALL | METH_KEYWORDS);
}

void tables__report(struct table_walk *walk, struct member member)
{
	member.function = constants__pointer(walk->constants, member.address);
	if (member.function && tables__step(walk))
		walk->handler(walk->context, &member);
}

void tables__walk_methods(struct table_walk *walk, uint64_t address, const char *owner)
{
	for (const char *name; address && tables__step(walk) && (name = tables__name_at(walk, address));
	     address += METHOD_BYTES)
		tables__report(walk,
			       (struct member){MEMBER_METHOD, address + METHOD_FUNCTION, .owner = owner, .name = name});
}

static void walk_properties(struct table_walk *walk, uint64_t address, const char *owner)
{
	for (const char *name; address && tables__step(walk) && (name = tables__name_at(walk, address));
	     address += PROPERTY_BYTES) {
		tables__report(walk,
			       (struct member){MEMBER_PROPERTY, address + PROPERTY_GET, .owner = owner, .name = name});
		tables__report(walk,
			       (struct member){MEMBER_PROPERTY, address + PROPERTY_SET, .owner = owner, .name = name});
	}
}

static void report_slot(struct table_walk *walk, const struct slot *slot, uint64_t address, const char *owner)
{
	tables__report(walk, (struct member){MEMBER_SLOT, address, .owner = owner, .name = slot->names[0]});
	if (slot->names[1])
		tables__report(walk, (struct member){MEMBER_SLOT, address, .owner = owner, .name = slot->names[1]});
}

void tables__walk_type(struct table_walk *walk, uint64_t address, const char *owner)
{
	tables__walk_methods(walk, constants__pointer(walk->constants, address + TYPE_METHODS), owner);
	walk_properties(walk, constants__pointer(walk->constants, address + TYPE_PROPERTIES), owner);
	for (const struct slot *slot = slots; slot < slots + G_N_ELEMENTS(slots); slot++) {
		uint64_t table = slot->table ? constants__pointer(walk->constants, address + slot->table) : address;

		if (slot->names[0] && table && tables__step(walk))
			report_slot(walk, slot, table + slot->offset, owner);
	}
}

static unsigned id_at(const struct table_walk *walk, uint64_t address)
{
	return constants__number(walk->constants, address) & SLOT_ID_MASK;
}

static const struct slot *slot_of(unsigned id)
{
	return &slots[id == NEW_ID_SET_ITEM ? 3 : id == NEW_ID_LENGTH ? 4 : id < G_N_ELEMENTS(slots) ? id : 0];
}

const char *tables__slot_name(const struct table_walk *walk, uint64_t address)
{
	return slot_of(id_at(walk, address))->names[0];
}

void tables__walk_slot(struct table_walk *walk, uint64_t address, const char *owner)
{
	uint64_t value = constants__pointer(walk->constants, address + SLOT_VALUE);
	unsigned id = id_at(walk, address);

	if (id == ID_METHODS || id == ID_MODULE_METHODS)
		tables__walk_methods(walk, value, owner);
	else if (id == ID_PROPERTIES)
		walk_properties(walk, value, owner);
	else
		report_slot(walk, slot_of(id), address + SLOT_VALUE, owner);
}

void tables__walk_slots(struct table_walk *walk, uint64_t address, const char *owner)
{
	for (; id_at(walk, address) && tables__step(walk); address += SLOT_BYTES)
		tables__walk_slot(walk, address, owner);
}
