/* SPDX-License-Identifier: MIT */
/* The versions of CPython that krait can read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "python/object_layout.h"
#include "python_layout.h"

/* Covers the _Py_DebugOffsets of every version in the table. */
#define DEBUG_OFFSETS_BYTES 1024
#define DEBUG_OFFSETS_COOKIE "xdebugpy"

struct known_layout {
	unsigned minor;
	bool free_threaded;
	struct python_layout layout;
	struct python_layout published; /* where _Py_DebugOffsets has each value, from 3.13 */
	struct object_layout objects;
	struct object_layout objects_published;
};

/* Of Python 3.MINOR. Returns NULL if it is not known. */
const struct known_layout *layouts__find(unsigned minor, bool free_threaded);

unsigned layouts__oldest_minor(void);
unsigned layouts__newest_minor(void);

/* Compares the table with an interpreter's own _Py_DebugOffsets. Returns the first field that differs, or NULL. */
const char *layouts__first_difference(const struct known_layout *known, const void *debug_offsets);

/* The row, with what only the interpreter's own _Py_DebugOffsets tell. Those may be NULL before 3.13. */
struct python_layout layouts__complete(const struct known_layout *known, const void *debug_offsets);

/* Both of those for the row's second layout. Returns false if it does not fit the interpreter. */
bool layouts__complete_objects(const struct known_layout *known, const void *debug_offsets,
			       struct object_layout *objects);
