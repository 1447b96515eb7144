/* SPDX-License-Identifier: MIT */
/*
 * The grammar of Cython's C names: "__pyx_pw_4shop_6ledger_4Book_5balance" is a kind ("pw"), scopes that each have
 * their length before them and '_' after, a counter (5) and a name. A counter looks like a length, and a name may hold
 * digits and '_', so a symbol can have several readings.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define MAX_CYTHON_NAME_BYTES 512

enum symbol_kind {
	SYMBOL_FOREIGN, /* not Cython's, or malformed */
	SYMBOL_HELPER,
	SYMBOL_SHIM, /* fills a slot of a type, and calls a wrapper or has it inlined */
	SYMBOL_WRAPPER,
	SYMBOL_BODY,      /* of a def function */
	SYMBOL_CDEF,      /* or cpdef */
	SYMBOL_LAMBDA,    /* a body; its one reading has no scopes */
	SYMBOL_GENERATOR, /* a body; it has no readings */
	SYMBOL_MODULE,    /* the module's own statements; it has no readings */
};

/* Takes a C or C++ symbol. Appends each qualified name that it may stand for, as a string to free. */
enum symbol_kind cython_symbol__parse(const char *symbol, GPtrArray *readings);

/* A qualified name without the marks that tell the specialisations of a fused function apart. Free it. */
char *cython_name__plain(const char *name);

/* A code object's name, but "scale[0_1]" for "__pyx_fuse_0_1scale", a fused cpdef function's. Free it. */
char *cython_name__of_event(const char *name);

/* What follows the last dot, or all of it. */
const char *cython_name__last(const char *name);

/* What the code object of a function with this qualified name is called: as above, but "<lambda>" for "lambda2". */
const char *cython_name__of_code(const char *name);

/* Whether it is made of identifiers and dots. */
bool cython_name__is_valid(const char *name);

/* Whether its last part is like "__len__". */
bool cython_name__is_special(const char *name);
