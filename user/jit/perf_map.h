/* SPDX-License-Identifier: MIT */
/*
 * Reads a perf map: the file /tmp/perf-PID.map, to which a JIT compiler appends a line "START SIZE NAME" for each
 * function. The path and the pid are as the process sees them.
 *
 * Anybody can write to /tmp, and pids are reused. So the file must be a regular one, not a link, that belongs to the
 * process's user or to root and was written to since the process began.
 */
#pragma once

#include "jit/jit_table.h"
#include "proc/origin.h"

struct perf_map;

/* Borrows the table. */
struct perf_map *perf_map__new(struct jit_table *table);
void perf_map__free(struct perf_map *map);

/*
 * Adds the lines that are new since the last call. The first call also adds those that a fork has inherited. The file
 * is kept open, so its last lines are still read once the process has ended, for which `process` is NULL.
 */
void perf_map__update(struct perf_map *map, const struct origin *process);

/* The same for an open file. Returns false if it has been rewritten or is too large, and then reads nothing. */
bool perf_map__read(struct perf_map *map, int fd);
