/* SPDX-License-Identifier: MIT */
/* Recognises a Python interpreter and its version by the content of its ELF file, never by its name. */
#pragma once

#include <sys/types.h>

#include "native/elf_file.h"
#include "python/line_table.h"
#include "python/object_layout.h"
#include "shared_state.h"

/* This has no pointers, so two interpreters are equal if their bytes are. */
struct interpreter {
	char name[48];         /* such as "CPython 3.14.2t" */
	char unsupported[160]; /* why krait cannot read it; empty if it can */
	bool has_qualified_names;
	bool has_monitoring_api; /* sys.monitoring, through which Cython reports its calls */
	bool has_object_layout;  /* if false, `objects` is unusable and threads have no Python names */
	enum line_format line_format;
	struct object_layout objects;
	struct interpreter_info info;
};

bool interpreter__is_cpython(const struct elf_file *file);

/* Returns false if the file is not an interpreter. Leaves info.id at 0. */
bool interpreter__examine(int fd, struct interpreter *interpreter);

/* Returns text such as "3.14.2t", which is empty if the version is unknown. */
const char *interpreter__version(const struct interpreter *interpreter);

static inline bool interpreter__is_supported(const struct interpreter *interpreter)
{
	return !interpreter->unsupported[0];
}
