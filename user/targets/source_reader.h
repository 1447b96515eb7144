/* SPDX-License-Identifier: MIT */
/*
 * Reads the source files of code objects for --embed-source. A process chooses those names, so each file is read inside
 * the process's root and with its rights. That is done when a code object is first seen, since both end with the
 * process.
 */
#pragma once

#include "profile/source_files.h"
#include "python/code.h"

struct source_reader;

struct source_reader *source_reader__new(void);
void source_reader__free(struct source_reader *reader);

/* `code` is what was decoded from the record. */
void source_reader__add(struct source_reader *reader, const struct code *code, const struct code_record *record,
			const struct python_layout *layout);

/* Call this after the last code object. The result belongs to the reader. */
const struct source_files *source_reader__finish(struct source_reader *reader);
