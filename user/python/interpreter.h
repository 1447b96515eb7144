/* SPDX-License-Identifier: MIT */
/* Recognises a Python interpreter by what its ELF file holds, never by its name. */
#pragma once

#include <stdbool.h>

#include "native/elf_file.h"
#include "python/line_table.h"
#include "python/object_layout.h"
#include "shared_state.h"

/* Plain data without pointers, so two are the same interpreter if their bytes are. */
struct interpreter {
	char name[48];         /* as "CPython 3.14.2t" */
	char unsupported[160]; /* why krait cannot read it; empty if it can */
	bool has_qualified_names;
	bool has_monitoring_api; /* through which Cython reports its calls */
	bool has_object_layout;  /* without which threads have no Python names */
	enum line_format line_format;
	struct object_layout objects;
	struct interpreter_info descriptor;
};

bool interpreter__is_cpython(const struct elf_file *file);

/* Returns false if the file is no interpreter. Leaves descriptor.id at 0. */
bool interpreter__examine(int fd, struct interpreter *interpreter);

/* As "3.14.2t"; empty if it is not known. */
const char *interpreter__version(const struct interpreter *interpreter);

static inline bool interpreter__is_supported(const struct interpreter *interpreter)
{
	return !interpreter->unsupported[0];
}
