/* SPDX-License-Identifier: MIT */
/*
 * The functions that JIT compilers have listed for one process, by address. A compiler can put a function where
 * another was, and its list does not say when. So each function has the time from which it is certain to have been
 * there, and an earlier sample at its address gets no name. Times are monotonic.
 */
#pragma once

#include <stdbool.h>

#include "native/ranges.h"

struct jit_function {
	struct address_range range;
	uint64_t certain_from_ns; /* 0 unless it may have replaced another */
	uint64_t gone_ns;         /* when it was found to be unregistered, or 0 */
	uint64_t group;           /* the functions of one group are unregistered together */
	char *name;               /* NULL until the caller sets it; the table frees it */
	bool is_numba;            /* set together with the name */
	char symbol[];            /* not sanitized */
};

struct jit_table;

/* `total_bytes` is borrowed. It counts the memory of all tables, and no function is kept that would exceed a limit. */
struct jit_table *jit_table__new(size_t *total_bytes);
void jit_table__free(struct jit_table *table);

/* Adds a function in place of all that it overlaps. It is known to be there from `since_ns`, at the latest. */
void jit_table__add(struct jit_table *table, struct address_range range, const char *symbol, uint64_t group,
		    uint64_t since_ns);

/* Marks the functions of a set of groups as gone. They still name earlier samples, until jit_table__purge(). */
void jit_table__unregister(struct jit_table *table, GHashTable *groups, uint64_t now_ns);
void jit_table__purge(struct jit_table *table);

/* Returns the function that was at the address at that time, or NULL. It lasts until the table is changed. */
struct jit_function *jit_table__find(const struct jit_table *table, uint64_t address, uint64_t time_ns);
