/* SPDX-License-Identifier: MIT */
/* The interpreters met so far. Each file is examined once, and equal interpreters share one entry and id. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "python/interpreter.h"

struct catalog;

struct catalog *catalog__new(void);
void catalog__free(struct catalog *catalog);

/* Returns NULL if the file is no interpreter, or hangs. The result lives as long as the catalog. */
const struct interpreter *catalog__examine(struct catalog *catalog, int fd);

/* Returns NULL for an id that was never given out. Ids count up from 0. */
const struct interpreter *catalog__by_id(const struct catalog *catalog, uint32_t id);

/* How many files were really read. */
uint64_t catalog__files_examined(const struct catalog *catalog);

/*
 * Finds the interpreter that a process maps, and returns an open descriptor of its file. Returns -ENOEXEC if there is
 * none, -ETIMEDOUT if a hang may hide it, or another negative errno if the process cannot be looked into. `text` may be
 * NULL; see struct process_state.
 */
int catalog__find_in_process(struct catalog *catalog, pid_t pid, const struct interpreter **interpreter,
			     uint64_t *text);

/* Returns a further interpreter that the process has loaded after the one at `first_text`, or NULL. */
const struct interpreter *catalog__find_second(struct catalog *catalog, pid_t pid, uint64_t first_text, uint64_t *text);
