/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds the content of a str or bytes object, given a copy of its header. */
#pragma once

#include "python_layout.h"

/* This keeps sizes within 32 bits. No real name or line table is nearly as long. */
#define MAX_TEXT_LENGTH (1u << 28)

struct python_text {
	__u64 address;
	__u32 size;  /* in bytes */
	__u32 width; /* bytes per character: 1, 2 or 4; 0 if the header is invalid */
};

static inline __attribute__((always_inline)) struct python_text
python_text__of_bytes(const struct python_layout *layout, const struct object_copy *header, __u64 object)
{
	__u64 length = object__u64(header, layout->object_size);

	if (length > MAX_TEXT_LENGTH)
		return (struct python_text){0};
	return (struct python_text){.address = object + layout->bytes_data, .size = length, .width = 1};
}

static inline __attribute__((always_inline)) struct python_text
python_text__of_string(const struct python_layout *layout, const struct object_copy *header, __u64 object)
{
	__u64 length = object__u64(header, layout->string_length);
	__u32 state = object__u32(header, layout->string_state);
	__u32 width = (state >> layout->state_kind_bit) & 7;
	__u64 address;

	if (length > MAX_TEXT_LENGTH || (width != 1 && width != 2 && width != 4))
		return (struct python_text){0};
	/* Instances of subclasses of str keep their characters elsewhere. */
	if (!((state >> layout->state_compact_bit) & 1))
		address = object__u64(header, layout->string_data_pointer);
	else if ((state >> layout->state_ascii_bit) & 1)
		address = object + layout->string_ascii_data;
	else
		address = object + layout->string_compact_data;
	return (struct python_text){.address = address, .size = length * width, .width = width};
}
