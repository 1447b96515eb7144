/* SPDX-License-Identifier: MIT */
/*
 * The wire format of protocol buffers, written and read one field at a time. A profile is thousands of tiny messages,
 * and decoding them in place is faster than building a struct for each.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

/* Appends a number without a tag, such as an element of a packed list. */
static inline void wire__varint(GString *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		g_string_append_c(out, (char)(value | 0x80));
	g_string_append_c(out, (char)value);
}

static inline void wire__tag(GString *out, unsigned field, enum wire_type type)
{
	wire__varint(out, field << 3 | type);
}

/* Leaves out a value of 0, which is what an absent field reads as. */
static inline void wire__number(GString *out, unsigned field, uint64_t value)
{
	if (!value)
		return;
	wire__tag(out, field, WIRE_VARINT);
	wire__varint(out, value);
}

void wire__bytes(GString *out, unsigned field, const void *bytes, size_t size);
void wire__text(GString *out, unsigned field, const char *text);

/* What is appended between these two calls becomes a message or a packed list. Pass the first's result as `start`. */
size_t wire__begin(GString *out, unsigned field);
void wire__end(GString *out, size_t start);

/* Borrowed bytes that are yet to be read. */
struct wire_input {
	const uint8_t *next;
	const uint8_t *end;
};

/* An iterator over a message. Set `rest` to the message to begin. */
struct wire_field {
	struct wire_input rest;
	uint64_t number;
	enum wire_type type;
	uint64_t value;            /* 0 unless the field is a varint */
	struct wire_input content; /* for a varint, its own bytes, so that it reads as a packed list of one */
};

/* These return false at the end of the input and at malformed bytes. In the second case some input is left. */
static inline bool wire__next_varint(struct wire_input *input, uint64_t *value)
{
	uint64_t sum = 0;

	for (const uint8_t *at = input->next; at < input->end && at - input->next <= 63 / 7; at++) {
		sum |= (uint64_t)(*at & 0x7f) << 7 * (at - input->next);
		if (*at < 0x80) {
			input->next = at + 1;
			*value = sum;
			return true;
		}
	}
	return false;
}

bool wire__next_field(struct wire_field *field);

/* Returns the last field of that number. If there is none, its value is 0 and its content is empty. */
struct wire_field wire__find(struct wire_input message, unsigned number);
