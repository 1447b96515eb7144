/* SPDX-License-Identifier: MIT */
/* Finds the tables in a module's data through which CPython calls its functions: methods, properties and type slots. */
#pragma once

#include "cython/flow.h"

enum table_kind {
	TABLE_METHOD,
	TABLE_SLOT,
	TABLE_PROPERTY, /* a getter or setter; the entry has no name */
	TABLE_RUNTIME,  /* a slot of one of Cython's own types, such as its generator type; the entry has no name */
};

struct table_entry {
	enum table_kind kind;
	const struct code_part *part; /* NULL if no unwind entry starts at the function */
	const char *type;             /* like "shop.ledger.Book"; NULL if the table does not say */
	const char *name;             /* like "balance" */
};

typedef void table_entry_handler(void *context, const struct table_entry *entry);

/* The handler may be called more than once for the same function. */
void cython_tables__for_each(const struct constants *constants, const struct flow *flow, table_entry_handler *handler,
			     void *context);
