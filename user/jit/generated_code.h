/* SPDX-License-Identifier: MIT */
/*
 * Names the code that one process has generated, from its perf map and its GDB JIT interface. Both are read when a
 * sample has such code and is newer than the last reading, so a process without any costs nothing.
 */
#pragma once

#include "proc/process_budget.h"
#include "profile/profile.h"

/* The file of a frame in generated code, and the name of one that has no other. */
#define GENERATED_FILE "anonymous memory"
#define GENERATED_NAME "generated code"

/* What all processes share. */
struct generated_shared {
	struct process_budget budget; /* limits the time spent on reading one process's lists */
	GHashTable *searched_files;   /* see gdb_jit__search() */
	size_t table_bytes;           /* see jit_table__new() */
};

struct generated_shared generated_shared__new(void);
void generated_shared__clear(struct generated_shared *shared);

struct generated_code;

/* Borrows `shared`. */
struct generated_code *generated_code__new(struct generated_shared *shared, pid_t pid);
void generated_code__free(struct generated_code *code);

/*
 * Finds the function that was at the address at that monotonic time. Returns false if that is not known for certain.
 * The function's text is sanitized, and lasts until the next call.
 */
bool generated_code__find(struct generated_code *code, uint64_t address, uint64_t time_ns, struct function *function);
