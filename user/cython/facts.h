/* SPDX-License-Identifier: MIT */
/*
 * The first stage of module analysis (see analysis.h): it collects the strings that each function loads, the functions
 * that it calls, and the tables that point to it.
 */
#pragma once

#include "cython/flow.h"

#define MAX_CREATORS 4

/* A string on which all sources must agree. The strings are interned, so they are compared by address. */
struct consensus {
	const char *text;
	bool is_disputed;
};

static inline void consensus__add(struct consensus *consensus, const char *text)
{
	consensus->is_disputed |= consensus->text && consensus->text != text;
	consensus->text = text;
}

/* Returns NULL if no string was added, or if different ones were. */
static inline const char *consensus__get(const struct consensus *consensus)
{
	return consensus->is_disputed ? NULL : consensus->text;
}

/* An interned string, with what the module reveals about it. */
struct name_facts {
	struct consensus source;    /* for a qualified name: its source file */
	struct consensus lambda;    /* for a name like "lambda2", which is unique in a module: its qualified name */
	struct consensus qualified; /* for the name of a code object: its qualified name */
	bool is_traceback;          /* some function loads it as a traceback name */
	bool is_method;             /* a method table has it */
	bool is_in_data;            /* data points to it, which holds for type names and never for traceback names */
	char text[];
};

struct function_facts {
	GPtrArray *tracebacks;           /* the distinct traceback names that it loads, or NULL */
	GArray *marks;                   /* of struct mark: where it loads them, numbered as in `tracebacks` */
	struct consensus file;           /* the source file name that it loads */
	struct consensus callees_file;   /* the one that its traceback helpers load */
	struct consensus foreign;        /* a qualified name from another module that it loads */
	struct consensus method;         /* its name in a method table */
	struct consensus member;         /* its qualified name according to the tables of a type */
	struct consensus generator;      /* its qualified name according to the function that creates the generator */
	unsigned creators[MAX_CREATORS]; /* the functions with tracebacks that take its address */
	unsigned creator_count;
	bool has_too_many_tracebacks;
	bool is_property;       /* it is a getter or setter in a type's table of properties */
	bool is_helper;         /* it is Cython's support code */
	bool is_runtime;        /* it implements Cython's function or generator type, so its callees are helpers */
	bool sets_up_functions; /* it initializes Cython's function objects */
};

/* One function calls another, or takes its address. Functions go by the index of their entry part in the flow. */
struct reference {
	unsigned from;
	unsigned to;
	bool is_call;
};

struct module_facts {
	GTree *names;             /* of struct name_facts, by their text */
	GPtrArray *lists;         /* owns each function's `tracebacks` */
	const GPtrArray *modules; /* the qualified names of the modules in the file; there is nearly always one */
	const struct constants *constants;
	struct flow *flow;
	struct function_facts *functions; /* for each part of the flow; a cold part's facts go to its function */
	GArray *references;               /* of struct reference */
};

/* Fills in the empty `names`, `lists`, `functions` and `references`. Returns false if the module is too large. */
bool facts__collect(struct module_facts *facts);

/* Returns the entry for a string, which is added if it is new. The tree owns it. */
struct name_facts *facts__intern(GTree *names, const char *text);

/* Interns the first `length` bytes of `scope`, followed by a dot and `name`. */
const char *facts__intern_joined(GTree *names, const char *scope, size_t length, const char *name);
