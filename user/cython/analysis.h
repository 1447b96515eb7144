/* SPDX-License-Identifier: MIT */
/*
 * Module analysis finds the names of a Cython module's functions in its code and data, so it needs no symbols.
 *
 * A function that can raise an exception loads its qualified name (its "traceback name") and the name of its source
 * file, to add itself to the traceback. It also loads those of every function that was inlined into it, but on the way
 * out its own name comes last. A function stays unnamed unless the facts leave only one possible name.
 */
#pragma once

#include "cython/facts.h"
#include "cython/module.h"

/* The result for a function, or for the cold part of one. */
struct resolved_function {
	struct address_range range;
	struct cython_function function; /* without its source */
	const GPtrArray *tracebacks;     /* the traceback names that it loads, or NULL */
};

/* The caller frees the members. */
struct analysis {
	GArray *functions; /* of struct resolved_function, in order */
	GTree *names;      /* this and the next are as in struct module_facts */
	GPtrArray *lists;
};

/* Borrows nothing. `ranges` come from eh_frame__ranges(). For a module that is too large, the result is empty. */
struct analysis analysis__run(const struct elf_file *file, const GArray *ranges);
