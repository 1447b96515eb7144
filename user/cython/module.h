/* SPDX-License-Identifier: MIT */
/* Names the functions of a module that Cython made, from its symbols or, if it is stripped, from its strings. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "native/elf_file.h"

enum cython_role {
	CYTHON_NOT,     /* plain C, or nothing certain is known */
	CYTHON_HELPER,  /* Cython's own support code */
	CYTHON_WRAPPER, /* unpacks Python arguments, and calls the body or has it inlined */
	CYTHON_BODY,
	CYTHON_EITHER, /* a wrapper or a body */
};

/* The strings are raw bytes from the file, and live as long as the module. */
struct cython_function {
	enum cython_role role;
	const char *name;   /* as "shop.ledger.Book.balance"; NULL unless it is a wrapper or body */
	const char *source; /* as "ledger.pyx"; NULL unless it is certain */
};

struct cython_module;

/*
 * Borrows the file, and its ranges from eh_frame__ranges(). Returns NULL, quickly, if Cython did not make it.
 * With `has_dwarf` the caller will ask for inlined functions too.
 */
struct cython_module *cython_module__open(const struct elf_file *file, const GArray *ranges, bool has_dwarf);
void cython_module__close(struct cython_module *module);

/*
 * `symbol` is as in the symbol table or in DWARF, or NULL if there is none. `start` is the address of the function,
 * or 0 if it was inlined.
 */
struct cython_function cython_module__function(struct cython_module *module, uint64_t start, const char *symbol);

/*
 * The qualified name of a function that fired an event at this address, from its code object's name and file. Returns
 * NULL unless it is certain. `by_dwarf` is what the innermost function there is called, if DWARF tells; or NULL.
 */
char *cython_module__qualify(struct cython_module *module, uint64_t address, const char *name, const char *path,
			     const char *by_dwarf);
