/* SPDX-License-Identifier: MIT */
#include "python/line_table.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "records.h"

#define CODE_UNIT_BYTES 2

#define RANGES_NO_LINE (-128)

/* An entry of the location table starts with a byte 1CCCCLLL: a code, and the number of code units less one. */
#define ENTRY_START 0x80
#define CODE_ONE_LINE_FIRST 10 /* this code and the next two advance by 0, 1 and 2 lines */
#define CODE_NO_COLUMNS 13
#define CODE_LONG 14
#define CODE_NO_LINE 15

#define VARINT_BITS 6
#define VARINT_MORE 0x40
#define VARINT_MAX_SHIFT 30

/* A run of instructions on one line. It ends where the next span starts. */
struct span {
	uint32_t start;
	int32_t line;
};

struct line_table {
	int first_line;
	unsigned count;
	struct span spans[];
};

static void add_span(GArray *spans, uint32_t start, int64_t line)
{
	struct span span = {.start = start, .line = line > 0 && line <= INT32_MAX ? (int32_t)line : 0};

	if (spans->len && g_array_index(spans, struct span, spans->len - 1).start == start)
		g_array_set_size(spans, spans->len - 1);
	if (!spans->len || g_array_index(spans, struct span, spans->len - 1).line != span.line)
		g_array_append_val(spans, span);
}

static bool parse_lnotab(GArray *spans, const uint8_t *bytes, size_t size, int64_t line)
{
	uint32_t offset = 0;

	add_span(spans, offset, line);
	for (size_t i = 0; i + 1 < size; i += 2) {
		offset += bytes[i];
		line += (int8_t)bytes[i + 1];
		add_span(spans, offset, line);
	}
	return size % 2 == 0;
}

static bool parse_ranges(GArray *spans, const uint8_t *bytes, size_t size, int64_t line)
{
	uint32_t offset = 0;

	for (size_t i = 0; i + 1 < size; i += 2) {
		bool has_line = (int8_t)bytes[i + 1] != RANGES_NO_LINE;

		if (has_line)
			line += (int8_t)bytes[i + 1];
		add_span(spans, offset, has_line ? line : 0);
		offset += bytes[i];
	}
	add_span(spans, offset, 0);
	return size % 2 == 0;
}

/* Each byte holds six bits, the lowest first. The lowest bit of the whole value is the sign. */
static bool read_signed_varint(const uint8_t *next, const uint8_t *end, int64_t *result)
{
	int64_t value = 0;

	for (unsigned shift = 0; next < end && shift <= VARINT_MAX_SHIFT; shift += VARINT_BITS, next++) {
		value |= (int64_t)(*next & (VARINT_MORE - 1)) << shift;
		if (!(*next & VARINT_MORE)) {
			*result = value & 1 ? -(value >> 1) : value >> 1;
			return true;
		}
	}
	return false;
}

static bool parse_locations(GArray *spans, const uint8_t *bytes, size_t size, int64_t line)
{
	uint32_t offset = 0;

	if (size && !(bytes[0] & ENTRY_START))
		return false;
	/* Only an entry's first byte has its top bit set, so the columns need no decoding. */
	for (size_t i = 0; i < size; i++) {
		int code = (bytes[i] >> 3) & 15;
		int64_t step = 0;

		if (!(bytes[i] & ENTRY_START))
			continue;
		if (code == CODE_NO_COLUMNS || code == CODE_LONG) {
			if (!read_signed_varint(&bytes[i + 1], &bytes[size], &step))
				return false;
		} else if (code >= CODE_ONE_LINE_FIRST && code != CODE_NO_LINE) {
			step = code - CODE_ONE_LINE_FIRST;
		}
		line += step;
		add_span(spans, offset, code == CODE_NO_LINE ? 0 : line);
		offset += ((bytes[i] & 7) + 1) * CODE_UNIT_BYTES;
	}
	add_span(spans, offset, 0);
	return true;
}

struct line_table *line_table__parse(enum line_format format, const uint8_t *bytes, size_t size, int first_line)
{
	static bool (*const parsers[])(GArray *, const uint8_t *, size_t, int64_t) = {
		[LINES_LNOTAB] = parse_lnotab,
		[LINES_RANGES] = parse_ranges,
		[LINES_LOCATIONS] = parse_locations,
	};
	g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct span));
	struct line_table *table;

	if (!parsers[format](spans, bytes, size, first_line))
		return NULL;
	table = g_malloc(sizeof(*table) + spans->len * sizeof(struct span));
	table->first_line = MAX(first_line, 0);
	table->count = spans->len;
	memcpy(table->spans, spans->data, spans->len * sizeof(struct span));
	return table;
}

size_t line_table__size(const struct line_table *table)
{
	return sizeof(*table) + table->count * sizeof(struct span);
}

void line_table__translate(struct line_table *table, int (*translate)(int line, const void *context),
			   const void *context)
{
	table->first_line = translate(table->first_line, context);
	for (unsigned i = 0; i < table->count; i++)
		table->spans[i].line = table->spans[i].line ? translate(table->spans[i].line, context) : 0;
}

int line_table__lookup(const struct line_table *table, int32_t offset)
{
	unsigned low = 0, high = table->count;

	if (offset < 0)
		return offset == OFFSET_UNKNOWN ? 0 : table->first_line;
	/* The first span starts at 0. */
	while (high - low > 1) {
		unsigned middle = low + (high - low) / 2;

		if (table->spans[middle].start <= (uint32_t)offset)
			low = middle;
		else
			high = middle;
	}
	return table->spans[low].line;
}
