/* SPDX-License-Identifier: MIT */
/* Writes a protocol buffer's fields. For thousands of small messages, protobuf-c takes several times as long. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

#define MAX_VARINT_BYTES 10

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_BYTES = 2,
};

/* All zero is an empty one. Free `bytes` with g_free(). */
struct wire {
	uint8_t *bytes;
	size_t size;
	size_t room;
};

static inline uint8_t *wire__make_room(struct wire *wire, size_t size)
{
	if (wire->room - wire->size < size) {
		wire->room = 2 * (wire->size + size);
		wire->bytes = g_realloc(wire->bytes, wire->room);
	}
	return wire->bytes + wire->size;
}

static inline size_t varint__put(uint8_t *bytes, uint64_t value)
{
	size_t size = 0;

	for (; value >= 0x80; value >>= 7)
		bytes[size++] = value | 0x80;
	bytes[size++] = value;
	return size;
}

/* An element of a packed list. */
static inline void wire__varint(struct wire *wire, uint64_t value)
{
	size_t size = varint__put(wire__make_room(wire, MAX_VARINT_BYTES), value);

	wire->size += size;
}

/* Text, or fields that were written before. */
static inline void wire__copy(struct wire *wire, const void *bytes, size_t size)
{
	if (size)
		memcpy(wire__make_room(wire, size), bytes, size);
	wire->size += size;
}

/* A field that is absent reads as 0. */
static inline void wire__number(struct wire *wire, unsigned field, uint64_t value)
{
	if (!value)
		return;
	wire__varint(wire, field << 3 | WIRE_VARINT);
	wire__varint(wire, value);
}

/* Begins a message, a text or a packed list. The result is for wire__end(). */
static inline size_t wire__begin(struct wire *wire, unsigned field)
{
	wire__varint(wire, field << 3 | WIRE_BYTES);
	wire__varint(wire, 0);
	return wire->size;
}

/* The length comes before the content, and only one byte was kept for it. */
static inline void wire__end(struct wire *wire, size_t start)
{
	uint8_t length[MAX_VARINT_BYTES];
	size_t size = wire->size - start, more = varint__put(length, size) - 1;

	wire->bytes[start - 1] = length[0];
	if (!more)
		return;
	wire__make_room(wire, more);
	memmove(wire->bytes + start + more, wire->bytes + start, size);
	memcpy(wire->bytes + start, length + 1, more);
	wire->size += more;
}
