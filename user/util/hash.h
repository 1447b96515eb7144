/* SPDX-License-Identifier: MIT */
/* Small additions to GHashTable: seeds, keys of two numbers, and a loop over the values. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* A seed for hashing data that a target controls, so that the target cannot choose collisions. */
static inline uint64_t random_seed(void)
{
	return (uint64_t)g_random_int() << 32 | g_random_int();
}

/* Two 32-bit numbers as a key, held in the pointer itself. */
G_STATIC_ASSERT(sizeof(void *) == sizeof(uint64_t));
static inline void *pair(uint32_t high, uint32_t low)
{
	return (void *)((uint64_t)high << 32 | low);
}

/* g_direct_hash() would ignore the high number. */
static inline guint hash_pair(const void *key)
{
	return ((uint64_t)key * 0x9e3779b97f4a7c15) >> 32;
}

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
