/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * How to get from a native frame to its caller's, for every address of one file: .eh_frame, worked out in advance.
 *
 * A table is a B-tree of pages in one BPF hash map, keyed by file and page number. Addresses are offsets in the
 * file, so the table serves every process that maps it. The root is page 0, and is written last.
 */
#pragma once

#include <linux/types.h>

/* x86-64's registers, as DWARF numbers them. */
enum dwarf_register {
	REGISTER_RAX = 0,
	REGISTER_RBX = 3,
	REGISTER_RBP = 6,
	REGISTER_RSP = 7,
	REGISTER_RIP = 16,
	REGISTERS,
};

/* The CFA is the caller's stack pointer. */
enum rule_kind {
	RULE_NONE,        /* the file has no entry for this address */
	RULE_UNSUPPORTED, /* it has one that these rules cannot express */
	RULE_ROOT,        /* there is no caller */
	RULE_REGISTER,    /* CFA = register + cfa_offset */
	RULE_INDIRECT,    /* CFA = *(register + cfa_offset) + cfa_extra */
	RULE_PLT,         /* as RULE_REGISTER, and 8 more from byte cfa_extra of each 16-byte stub */
	RULE_SIGNAL,      /* the interrupted code's registers are in a ucontext at the stack pointer */
	RULE_CLONE,       /* just after that system call: RULE_ROOT in the new thread, and else RULE_REGISTER */
};

enum saved_how {
	SAVED_UNCHANGED,
	SAVED_AT_CFA,      /* at CFA + value */
	SAVED_AT_RBP,      /* at rbp + value */
	SAVED_IN_REGISTER, /* number `value` */
	SAVED_LOST,
};

/* Beyond the innermost frame, compilers and the dynamic linker base a CFA only on rsp, rbp and rbx. */
enum tracked_register {
	TRACKED_RIP,
	TRACKED_RBP,
	TRACKED_RBX,
	TRACKED_REGISTERS,
};

struct saved_register {
	__s16 value;
	__u16 how;
};

struct unwind_rule {
	__s32 cfa_offset;
	__s16 cfa_extra;
	__u8 kind;
	__u8 cfa_register;
	struct saved_register saved[TRACKED_REGISTERS];
};

/* Holds up to the next row's start. */
struct unwind_row {
	__u32 start;
	__u32 target; /* the number of a rule; in an inner page, of a page */
};

/* So that a page and the map's header fit into 4 KiB. */
#define ROWS_PER_PAGE 499
#define RULES_PER_PAGE 199
#define MAX_TABLE_HEIGHT 3

#define ROOT_PAGE 0
#define FIRST_RULE_PAGE 0x80000000u

struct unwind_page_key {
	__u32 file;
	__u32 page;
};

struct unwind_page {
	__u64 is_inner;
	union {
		struct unwind_row rows[ROWS_PER_PAGE]; /* unused ones start at UINT32_MAX */
		struct unwind_rule rules[RULES_PER_PAGE];
	};
};
