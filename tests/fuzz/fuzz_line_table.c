/* SPDX-License-Identifier: MIT */
/*
 * The input is a byte for the format, four for the first line, and a line table. A plain decoder here lists the line
 * of every byte of bytecode. Where it finds the table sound, krait's must accept it and agree.
 */
#include "fuzz.h"
#include "python/line_table.h"

struct decoder {
	struct byte_reader table;
	int64_t line;
	int32_t offset;
	const struct line_table *parsed; /* NULL for a run that only finds out whether the table is sound */
};

/* The next bytes of bytecode are on this line. */
static void expect(struct decoder *decoder, int32_t bytes, int64_t line)
{
	int expected = line > 0 && line <= INT32_MAX ? (int)line : 0;

	if (decoder->parsed && bytes) {
		check(line_table__lookup(decoder->parsed, decoder->offset) == expected);
		check(line_table__lookup(decoder->parsed, decoder->offset + bytes - 1) == expected);
	}
	decoder->offset += bytes;
}

static void decode_lnotab_entry(struct decoder *decoder)
{
	expect(decoder, (int32_t)reader__unsigned(&decoder->table, 1), decoder->line);
	decoder->line += (int8_t)reader__unsigned(&decoder->table, 1);
}

static void decode_range(struct decoder *decoder)
{
	int32_t bytes = (int32_t)reader__unsigned(&decoder->table, 1);
	int8_t step = (int8_t)reader__unsigned(&decoder->table, 1);

	decoder->line += step == INT8_MIN ? 0 : step;
	expect(decoder, bytes, step == INT8_MIN ? 0 : decoder->line);
}

static uint64_t next_operand(struct byte_reader *table)
{
	uint64_t byte = reader__unsigned(table, 1);

	table->failed |= byte >= 0x80;
	return byte;
}

static int64_t next_varint(struct byte_reader *table)
{
	int64_t value = 0, weight = 1;
	uint64_t byte;

	do {
		byte = next_operand(table);
		value += (int64_t)(byte % 64) * weight;
		weight *= 64;
		table->failed |= byte >= 64 && weight > UINT32_MAX;
	} while (byte >= 64 && !table->failed);
	return value % 2 ? -(value / 2) : value / 2;
}

static void decode_location(struct decoder *decoder)
{
	struct byte_reader *table = &decoder->table;
	int head = (int)reader__unsigned(table, 1), code = head / 8 % 16;

	table->failed |= head < 0x80;
	if (code <= 12)
		next_operand(table);
	if (code >= 10 && code <= 12) {
		next_operand(table);
		decoder->line += code - 10;
	}
	if (code == 13 || code == 14)
		decoder->line += next_varint(table);
	for (int columns = 0; code == 14 && columns < 3; columns++)
		next_varint(table);
	expect(decoder, (head % 8 + 1) * 2, code == 15 ? 0 : decoder->line);
}

static bool decode(enum line_format format, struct decoder decoder)
{
	static void (*const decode_entry[])(struct decoder *) = {
		[LINES_LNOTAB] = decode_lnotab_entry,
		[LINES_RANGES] = decode_range,
		[LINES_LOCATIONS] = decode_location,
	};

	while (fuzz__left(&decoder.table) && !decoder.table.failed)
		decode_entry[format](&decoder);
	expect(&decoder, INT32_MAX - decoder.offset, format == LINES_LNOTAB ? decoder.line : 0);
	return !decoder.table.failed;
}

void target__run(struct byte_reader input)
{
	enum line_format format = reader__unsigned(&input, 1) % (LINES_LOCATIONS + 1);
	int first_line = (int32_t)reader__unsigned(&input, 4);
	struct line_table *table = line_table__parse(format, input.next, fuzz__left(&input), first_line);
	struct decoder decoder = {.table = {.next = input.next, .end = input.end}, .line = first_line};

	if (decode(format, decoder)) {
		check(table);
		decoder.parsed = table;
		decode(format, decoder);
	}
	if (!table)
		return;
	check(line_table__lookup(table, -1) == MAX(first_line, 0));
	check(line_table__size(table) <= 16 + 8 * fuzz__left(&input));
	for (int32_t offset = 1; offset < INT32_MAX / 2; offset *= 2)
		check(line_table__lookup(table, offset) >= 0);
	g_free(table);
}

void target__prepare(void)
{
	static const uint8_t lnotab[] = {LINES_LNOTAB, 7, 0, 0, 0, 0, 1, 6, 127, 0, 3, 255, 0, 4, 0xfe};
	static const uint8_t ranges[] = {LINES_RANGES, 7, 0, 0, 0, 2, 0x80, 6, 1, 0, 127, 254, 3, 4, 0xfe};
	static const uint8_t locations[] = {
		LINES_LOCATIONS, 7, 0, 0, 0, 0x80, 0, 0xd9, 4, 9, 0xe8, 0x43, 1, 0xf8, 0xf2, 4, 1, 5, 6};

	fuzz__seed(lnotab, sizeof(lnotab));
	fuzz__seed(ranges, sizeof(ranges));
	fuzz__seed(locations, sizeof(locations));
}
