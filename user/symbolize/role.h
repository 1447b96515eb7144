/* SPDX-License-Identifier: MIT */
/* Classifies native functions by what they do for Python. It needs no local symbols, so it works on stripped files. */
#pragma once

#include "native/elf_file.h"
#include "native/ranges.h"
#include "profile/profile.h"
#include "symbolize/work_sites.h"

enum native_role {
	ROLE_PLAIN,
	ROLE_STARTUP, /* the C library, or a `python` that only calls libpython; hidden at the root of a stack */
	ROLE_INTERPRETER,
	ROLE_EVAL, /* the eval loop, which runs bytecode, and which Python frames replace */
	ROLE_GREENLET,
	ROLE_GREENLET_ROOT, /* calls a new greenlet's function; its callers are stale frames of another greenlet */
	/* The rest are functions of the interpreter whose work gets a marker. */
	ROLE_COLLECTING,
	ROLE_INITIALIZING,
	ROLE_FINALIZING,
};

/* The roles within one file. */
struct roles {
	enum native_role of_file;
	uint64_t eval[2];   /* where the eval loop and its cold part start, or 0 */
	uint64_t call_slot; /* in the greenlet module, the GOT slot of PyObject_Call */
	struct work_sites collecting;
	struct work_sites initializing;
	struct work_sites finalizing;
	struct work_sites exiting;
};

/* `ranges` come from eh_frame__ranges(), and `module` describes the file. */
struct roles roles__of(const struct elf_file *file, const GArray *ranges, const struct module *module);

/* Whether any function can have another role than its file. */
#define roles__vary(roles) ((roles)->of_file == ROLE_INTERPRETER || (roles)->of_file == ROLE_GREENLET)

/* Returns the role of one function. `symbol` may be NULL. */
enum native_role roles__find(const struct roles *roles, const struct elf_file *file,
			     const struct address_range *function, const char *symbol);
