/* SPDX-License-Identifier: MIT */
/*
 * Symbolizes a module that Cython generated, from its symbols and from module analysis (analysis.h).
 *
 * Cython compiles a `def` function into two C functions: a wrapper that unpacks the Python arguments, and a body. A
 * special method or property may also have a shim, which fills a slot of its type and calls the wrapper.
 */
#pragma once

#include "native/elf_file.h"

enum cython_role {
	CYTHON_NOT,    /* plain C, or unknown */
	CYTHON_HELPER, /* Cython's own support code */
	CYTHON_WRAPPER,
	CYTHON_BODY,
	CYTHON_EITHER, /* a wrapper or a body */
};

/* The strings are not sanitized, and live as long as the module. */
struct cython_function {
	enum cython_role role;
	const char *name;   /* like "shop.ledger.Book.balance"; NULL unless it is a wrapper or body */
	const char *source; /* like "ledger.pyx"; NULL unless it is certain */
};

struct cython_module;

/*
 * Borrows the file and its ranges from eh_frame__ranges(). Returns NULL if Cython did not generate the file, which is
 * cheap to find out. `has_dwarf` promises that the caller will also ask about inlined functions.
 */
struct cython_module *cython_module__open(const struct elf_file *file, const GArray *ranges, bool has_dwarf);
void cython_module__close(struct cython_module *module);

/* `start` is the function's address, or 0 if it was inlined. `symbol` is its C name, or NULL if it has none. */
struct cython_function cython_module__function(struct cython_module *module, uint64_t start, const char *symbol);

/*
 * A monitoring event names its function by a code object, whose `name` and `path` do not include the class. This
 * returns the qualified name of the function that fired an event at `address`, or NULL if in doubt. Free it.
 * `by_dwarf` is the name of the innermost function at the address if DWARF gives it, and otherwise NULL.
 */
char *cython_module__qualify(struct cython_module *module, uint64_t address, const char *name, const char *path,
			     const char *by_dwarf);
