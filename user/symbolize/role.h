/* SPDX-License-Identifier: MIT */
/* What a native function has to do with Python. It is told without local symbols, so stripping changes nothing. */
#pragma once

#include <glib.h>

#include "native/elf_file.h"
#include "native/ranges.h"
#include "profile/profile.h"

enum native_role {
	ROLE_PLAIN,
	ROLE_STARTUP, /* the C library, or a `python` that only calls libpython: noise outside all other frames */
	ROLE_INTERPRETER,
	ROLE_EVAL, /* the eval loop, whose work the Python frames stand for */
	ROLE_GREENLET,
	ROLE_GREENLET_ROOT, /* calls a new greenlet's function. Beyond it lie stale frames of whoever started that. */
};

/* The roles within one file. */
struct roles {
	enum native_role of_file;
	struct address_range eval[2]; /* its main and its rarely run part */
	uint64_t call_slot;           /* in greenlet: of PyObject_Call */
};

/* `ranges` are from eh_frame__ranges(), and `module` is the file. */
struct roles roles__of(const struct elf_file *file, const GArray *ranges, const struct module *module);

/* If not, every function has the role of the file. */
static inline bool roles__vary(const struct roles *roles)
{
	return roles->of_file == ROLE_INTERPRETER || roles->of_file == ROLE_GREENLET;
}

/* `symbol` may be NULL. */
enum native_role roles__find(const struct roles *roles, const struct elf_file *file,
			     const struct address_range *function, const char *symbol);
