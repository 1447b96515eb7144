/* SPDX-License-Identifier: MIT */
/* What krait keeps of a code object: enough to name a frame after the object and its process are gone. */
#pragma once

#include <stdbool.h>

#include "proc/process_budget.h"
#include "python/import_root.h"
#include "python/interpreter.h"
#include "python/line_table.h"
#include "records.h"

/* A longer line table is not read. */
#define MAX_FETCHED_LINE_TABLE_BYTES (4u << 20)

struct code {
	char *name;               /* harmless text, like `file`; NULL if it could not be read */
	char *file;               /* shortened to its import root */
	char *path;               /* the whole path; NULL if it is not known */
	struct line_table *lines; /* NULL if it could not be read */
	uint64_t texts_hash;      /* of the name and the path, and so equal among forks; the cache sets it */
};

/* Where the code object lives. */
struct code_origin {
	const struct interpreter *interpreter;
	struct import_roots roots;
	struct process_budget *budget; /* for fetching line tables; NULL for no limit */
};

/*
 * Decodes a record of `size` bytes. What BPF could not copy, because it was long or paged out, is read from the
 * process if the object is still there. Returns whether that was done.
 */
bool code__decode(struct code *code, const struct code_record *record, size_t size,
		  const struct interpreter *interpreter, const struct code_origin *origin);

/* Leaves the name, the file and the path at most that many bytes each, with the mark of the cut and the terminator. */
void code__cut_texts(struct code *code, size_t size);

void code__clear(struct code *code);
