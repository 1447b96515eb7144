/* SPDX-License-Identifier: MIT */
/* A loop over the values of a GHashTable, for where a callback with a context would be harder to read. */
#pragma once

#include <glib.h>

/* `for (EACH_VALUE(value, table))` sets a pointer to each value in turn. The body may use REMOVE_THIS_VALUE(value). */
#define EACH_VALUE(value, table)                                       \
	GHashTableIter value##_iterator = hash_table__iterator(table); \
	g_hash_table_iter_next(&value##_iterator, NULL, (void **)&(value));

#define REMOVE_THIS_VALUE(value) g_hash_table_iter_remove(&value##_iterator)

static inline GHashTableIter hash_table__iterator(GHashTable *table)
{
	GHashTableIter iterator;

	g_hash_table_iter_init(&iterator, table);
	return iterator;
}
