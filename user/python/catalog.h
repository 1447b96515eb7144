/* SPDX-License-Identifier: MIT */
/* The interpreters that krait has seen. Each file is examined once, and equal interpreters share an entry and an id. */
#pragma once

#include "python/interpreter.h"

struct catalog;

struct catalog *catalog__new(void);
void catalog__free(struct catalog *catalog);

/* Returns NULL if the file is not an interpreter, or if its file system hangs. The catalog owns the result. */
const struct interpreter *catalog__examine(struct catalog *catalog, int fd);

/* Returns NULL for an id that was never given out. Ids count up from 0. */
const struct interpreter *catalog__by_id(const struct catalog *catalog, uint32_t id);

/* How many files had to be read, because they were not in the catalog. */
uint64_t catalog__files_examined(const struct catalog *catalog);

/*
 * Finds the interpreter that a process maps, and returns a descriptor of its file. `text` gets the address of its
 * executable mapping, unless it is NULL. Returns -1 with errno set to ENOEXEC if there is none, to ETIMEDOUT if a hang
 * may hide it, or to the reason why the process cannot be read.
 */
int catalog__open_interpreter(struct catalog *catalog, pid_t pid, const struct interpreter **interpreter,
			      uint64_t *text);

/* Returns a further interpreter that the process has loaded after the one at `first_text`, or NULL. */
const struct interpreter *catalog__find_second(struct catalog *catalog, pid_t pid, uint64_t first_text, uint64_t *text);
