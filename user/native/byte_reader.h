/* SPDX-License-Identifier: MIT */
/* Reads DWARF's encodings of numbers from untrusted bytes. A read past the end gives 0 and sets `failed`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct byte_reader {
	const uint8_t *next;
	const uint8_t *end;
	bool failed;
};

/* Returns the bytes that it skipped, or NULL. */
static inline const uint8_t *reader__skip(struct byte_reader *reader, uint64_t size)
{
	if (size > (uint64_t)(reader->end - reader->next)) {
		reader->next = reader->end;
		reader->failed = true;
		return NULL;
	}
	reader->next += size;
	return reader->next - size;
}

/* Reads a little-endian number of up to 8 bytes. */
static inline uint64_t reader__unsigned(struct byte_reader *reader, unsigned size)
{
	const uint8_t *bytes = reader__skip(reader, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

static inline uint64_t reader__leb128(struct byte_reader *reader, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64;) {
		uint64_t byte = reader__unsigned(reader, 1);

		value |= (byte & 0x7f) << shift;
		shift += 7;
		if (!(byte & 0x80))
			return is_signed && shift < 64 && byte & 0x40 ? value | ~UINT64_C(0) << shift : value;
	}
	reader->failed = true;
	return 0;
}
