/* SPDX-License-Identifier: MIT */
/*
 * Finds the functions in which CPython collects garbage, starts up and shuts down. They are static, and so have no
 * names in a stripped build, but each is reached by a few direct calls from a function that CPython exports.
 */
#pragma once

#include "native/elf_file.h"
#include "native/ranges.h"

#define MAX_WORK_SITES 12

/* Where the functions start that do one kind of work and nothing else. Unused entries are 0. */
struct work_sites {
	uint64_t starts[MAX_WORK_SITES];
};

/*
 * Finds the nearest function of at least `min_bytes` that `entry` leads to, which may be `entry` itself. The result
 * has that function, the wrappers on the way to it, and the cold parts of all of them. `ranges` are the file's
 * functions.
 */
struct work_sites work_sites__find(const struct elf_file *file, const GArray *ranges, const char *entry,
				   uint64_t min_bytes);

/*
 * Finds the function that takes in an uncaught SystemExit. It drops the traceback, and so frees the variables of every
 * function that sys.exit() has left, before finalization begins. `finalizing` are the sites of that.
 */
struct work_sites work_sites__of_system_exit(const struct elf_file *file, const GArray *ranges,
					     const struct work_sites *finalizing);

bool work_sites__include(const struct work_sites *sites, uint64_t start);
