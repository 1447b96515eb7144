/* SPDX-License-Identifier: MIT */
#include "format/wire.h"

#include <string.h>

void wire__bytes(GString *out, unsigned field, const void *bytes, size_t size)
{
	wire__tag(out, field, WIRE_BYTES);
	wire__varint(out, size);
	g_string_append_len(out, bytes, (gssize)size);
}

void wire__text(GString *out, unsigned field, const char *text)
{
	wire__bytes(out, field, text, strlen(text));
}

size_t wire__begin(GString *out, unsigned field)
{
	wire__tag(out, field, WIRE_BYTES);
	wire__varint(out, 0);
	return out->len;
}

/* The length precedes the content. wire__begin() left one byte for it, which is enough for most messages. */
void wire__end(GString *out, size_t start)
{
	size_t size = out->len - start;

	for (; size >= 0x80; size >>= 7) {
		out->str[start - 1] = (char)(size | 0x80);
		g_string_insert_c(out, (gssize)start++, 0);
	}
	out->str[start - 1] = (char)size;
}

bool wire__next_field(struct wire_field *field)
{
	struct wire_input input = field->rest;
	uint64_t tag, size = 0;

	if (!wire__next_varint(&input, &tag) || !(field->number = tag >> 3))
		return false;
	field->type = tag & 7;
	field->value = 0;
	field->content = input;
	if (field->type == WIRE_VARINT) {
		if (!wire__next_varint(&input, &field->value))
			return false;
	} else if (field->type == WIRE_FIXED32 || field->type == WIRE_FIXED64) {
		size = field->type == WIRE_FIXED32 ? sizeof(uint32_t) : sizeof(uint64_t);
	} else if (field->type == WIRE_BYTES && wire__next_varint(&input, &size)) {
		field->content = input;
	} else {
		return false;
	}
	if (size > (size_t)(input.end - input.next))
		return false;
	field->rest.next = field->content.end = input.next + size;
	return true;
}

struct wire_field wire__find(struct wire_input message, unsigned number)
{
	struct wire_field found = {0};

	for (struct wire_field field = {.rest = message}; wire__next_field(&field);) {
		if (field.number == number)
			found = field;
	}
	return found;
}
