/* SPDX-License-Identifier: MIT */
/*
 * Parses the C names that Cython generates. "__pyx_pw_4shop_6ledger_4Book_5balance" consists of a kind ("pw"), scopes
 * that are each written as length, name and '_', a counter (5), and the function's name. A counter looks like a length,
 * and a name may contain digits and '_', so one symbol can stand for several candidate names.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "util/dotted_name.h"

#define MAX_CYTHON_NAME_BYTES 512

/* The traceback name of a module's top-level code is this, followed by the module's name. */
#define MODULE_TRACEBACK "init "

/* See module.h for shims, wrappers and bodies. */
enum symbol_kind {
	SYMBOL_FOREIGN, /* not Cython's, or malformed */
	SYMBOL_HELPER,
	SYMBOL_SHIM,
	SYMBOL_WRAPPER,
	SYMBOL_BODY,      /* of a def function */
	SYMBOL_CDEF,      /* or cpdef */
	SYMBOL_LAMBDA,    /* a body; its one candidate has no scopes */
	SYMBOL_GENERATOR, /* a body; it has no candidates */
	SYMBOL_MODULE,    /* the module's top-level code; it has no candidates */
};

/* Takes a C or C++ symbol. Appends each qualified name that it may stand for, as a string that the caller frees. */
enum symbol_kind cython_symbol__parse(const char *symbol, GPtrArray *candidates);

/*
 * Decodes Punycode (RFC 3492) with '_' in place of '-', which Cython uses for names beyond ASCII. Returns UTF-8 to
 * free, or NULL if the text is malformed.
 */
char *cython_name__from_punycode(const char *text);

/* Returns a qualified name without the prefixes that mark specializations of a fused (generic) function. Free it. */
char *cython_name__plain(const char *name);

/* Returns a copy of a code object's name, with "__pyx_fuse_0_1scale" rewritten as "scale[0_1]". Free it. */
char *cython_name__of_event(const char *name);

/* Returns what follows the last dot, or the whole name if it has no dot. */
const char *cython_name__last(const char *name);

/* Returns the name of the function's code object. That is the last part, except that "lambda2" becomes "<lambda>". */
const char *cython_name__of_code(const char *name);

/* Whether its last part names a special method, like "__len__". */
bool cython_name__is_special(const char *name);

/* Returns a map from strings that frees its values. It is a tree, since a hostile file could make hashes collide. */
GTree *cython_name__new_tree(void);
