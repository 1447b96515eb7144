/* SPDX-License-Identifier: MIT */
/* Maps bytecode offsets of one code object to source lines. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum line_format {
	LINES_LNOTAB,    /* up to 3.9: where each line starts */
	LINES_RANGES,    /* 3.10: how long each line is */
	LINES_LOCATIONS, /* from 3.11: lines and columns of every instruction */
};

struct line_table;

/* Does not keep `bytes`. Returns NULL if they are malformed. Free the result with g_free(). */
struct line_table *line_table__parse(enum line_format format, const uint8_t *bytes, size_t size, int first_line);

/* A table is one block of this size without pointers, so memcpy() can copy it. */
size_t line_table__size(const struct line_table *table);

/* Replaces each line by what `translate` makes of it. */
void line_table__translate(struct line_table *table, int (*translate)(int line, const void *context),
			   const void *context);

/* Returns 0 for OFFSET_UNKNOWN or an instruction without a line, and the first line for any other negative offset. */
int line_table__lookup(const struct line_table *table, int32_t offset);
