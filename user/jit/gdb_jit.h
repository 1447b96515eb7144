/* SPDX-License-Identifier: MIT */
/*
 * Reads GDB's JIT interface. A library that compiles code has a variable __jit_debug_descriptor, which leads to a
 * linked list of ELF objects in the process's memory. Their symbols name the code. LLVM keeps that list for Numba.
 */
#pragma once

#include <sys/types.h>

#include "jit/jit_table.h"
#include "util/budget.h"

struct gdb_jit;

/* Borrows the table. */
struct gdb_jit *gdb_jit__new(struct jit_table *table);
void gdb_jit__free(struct gdb_jit *jit);

/*
 * Looks for descriptors in the files that the process maps, for as long as the running `budget` has time. `searched`
 * is a table of numbers that remembers each file's result for all processes. Returns whether it found a new one.
 */
bool gdb_jit__search(struct gdb_jit *jit, pid_t thread, GHashTable *searched, struct budget *budget);

/* Brings the table up to date with the lists. Returns false if `budget` ran out first, or the process hangs. */
bool gdb_jit__update(struct gdb_jit *jit, pid_t thread, struct budget *budget);

/* Adds the functions of one object to a table. Takes ownership of `bytes`, which are from g_malloc(). */
void gdb_jit__add_object(struct jit_table *table, void *bytes, size_t size, uint64_t group);
