/* SPDX-License-Identifier: MIT */
#include "python/objects.h"

#include <string.h>

#include "proc/procfs.h"
#include "python_text.h"
#include "util/text.h"

/* From 3.12 the size of an int includes its sign. These bits are 0 if it is positive. */
#define INT_SIGN_MASK 3

/* The bits of a type's flags, such as Py_TPFLAGS_LONG_SUBCLASS. The stable ABI fixes them. */
static const unsigned subclass_bits[OBJECT_KINDS] = {[OBJECT_INT] = 24, [OBJECT_STRING] = 28, [OBJECT_DICT] = 29};

struct objects objects__of(const struct interpreter *interpreter, pid_t thread, uint64_t text)
{
	return (struct objects){.thread = thread,
				.runtime = text + interpreter->info.runtime,
				.runtime_is_indirect = interpreter->info.runtime_is_indirect,
				.layout = interpreter->info.layout,
				.object_layout = interpreter->objects};
}

bool objects__read(const struct objects *objects, uint64_t address, void *copy, size_t size)
{
	return procfs__read_memory(objects->thread, address, copy, size);
}

uint64_t objects__word(const struct objects *objects, uint64_t address)
{
	uint64_t word;

	return objects__read(objects, address, &word, sizeof(word)) ? word : 0;
}

uint64_t objects__runtime_field(const struct objects *objects, unsigned offset)
{
	uint64_t runtime = objects->runtime_is_indirect ? objects__word(objects, objects->runtime) : objects->runtime;

	return objects__word(objects, runtime + offset);
}

static bool is_type_of_kind(struct objects *objects, uint64_t type, enum object_kind kind)
{
	if (type && type != objects->types[kind] &&
	    objects__word(objects, type + objects->object_layout.type_flags) >> subclass_bits[kind] & 1)
		objects->types[kind] = type;
	return type && type == objects->types[kind];
}

bool objects__copy(struct objects *objects, uint64_t object, enum object_kind kind, struct object_copy *copy,
		   size_t size)
{
	return object && size <= OBJECT_BYTES && objects__read(objects, object, copy->bytes, size) &&
	       is_type_of_kind(objects, object__u64(copy, objects->layout.object_type), kind);
}

uint64_t objects__int(struct objects *objects, uint64_t object)
{
	const struct object_layout *layout = &objects->object_layout;
	uint32_t digits[2] = {0};
	struct object_copy header;
	uint64_t size, count;

	if (!objects__copy(objects, object, OBJECT_INT, &header, layout->int_digits))
		return 0;
	size = object__u64(&header, layout->int_size);
	count = size >> layout->int_size_shift;
	if ((layout->int_size_shift && size & INT_SIGN_MASK) || count > G_N_ELEMENTS(digits) ||
	    !objects__read(objects, object + layout->int_digits, digits, count * sizeof(*digits)))
		return 0;
	return (uint64_t)digits[1] << layout->int_digit_bits | digits[0];
}

static struct python_text text_of(struct objects *objects, uint64_t object)
{
	const struct python_layout *layout = &objects->layout;
	struct object_copy header = {0};

	if (!objects__copy(objects, object, OBJECT_STRING, &header, layout->string_ascii_data))
		return (struct python_text){0};
	if (!(object__u32(&header, layout->string_state) >> layout->state_compact_bit & 1))
		objects__read(objects, object, header.bytes, layout->string_data_pointer + sizeof(uint64_t));
	return python_text__of_string(layout, &header, object);
}

char *objects__string(struct objects *objects, uint64_t object, unsigned max_characters)
{
	struct python_text text = text_of(objects, object);
	size_t size = MIN(text.size, (size_t)max_characters * text.width);
	g_autofree char *units = g_malloc(size + 1), *kept = NULL;

	if (!text.width || !objects__read(objects, text.address, units, size))
		return NULL;
	kept = text__from_code_points(units, size, text.width);
	return g_strconcat(kept, size < text.size ? "..." : "", NULL);
}

bool objects__string_equals(struct objects *objects, uint64_t object, const char *ascii)
{
	struct python_text text = text_of(objects, object);
	g_autofree char *units = text.width == 1 && text.size == strlen(ascii) ? g_malloc(text.size + 1) : NULL;

	return units && objects__read(objects, text.address, units, text.size) && memcmp(units, ascii, text.size) == 0;
}
