/* SPDX-License-Identifier: MIT */
/* The tables through which the interpreter reaches a module's functions: methods, properties and slots of types. */
#pragma once

#include "cython/flow.h"

enum table_kind {
	TABLE_METHOD,
	TABLE_SLOT,
	TABLE_PROPERTY, /* a shim; the entry has no name */
	TABLE_SUPPORT,  /* a slot of one of Cython's own types, such as its generators; the entry has no name */
};

struct table_entry {
	enum table_kind kind;
	const struct piece *piece; /* NULL if the code is not known */
	const char *type;          /* as "shop.ledger.Book"; NULL where the table does not say */
	const char *name;          /* as "balance" */
};

typedef void table_entry_handler(void *context, const struct table_entry *entry);

/* A function can come up more than once. */
void tables__for_each(const struct constants *constants, const struct flow *flow, table_entry_handler *handler,
		      void *context);
