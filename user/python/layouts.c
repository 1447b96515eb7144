/* SPDX-License-Identifier: MIT */
#include "python/layouts.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>

#define MAX_ROWS 64

static struct known_layout table[MAX_ROWS];
static unsigned row_count;

static struct known_layout *add_row(unsigned minor, bool free_threaded)
{
	struct known_layout *row = memset(&table[row_count], ABSENT & 0xff, sizeof(*row));

	for (unsigned i = 0; i < row_count; i++) {
		if (!table[i].free_threaded)
			*row = table[i];
	}
	row->minor = minor;
	row->free_threaded = free_threaded;
	row_count++;
	return row;
}

__attribute__((constructor)) static void fill_table(void)
{
	struct known_layout *row;

#define ROW(minor, free_threaded) row = add_row(minor, free_threaded);
#define AT(field, value) row->layout.field = (value);
#define PUBLISHED(field, value) row->published.field = (value);
#define OBJECT_AT(field, value) row->objects.field = (value);
#define OBJECT_PUBLISHED(field, value) row->objects_published.field = (value);
#include "python/layouts.inc"
}

const struct known_layout *layouts__find(unsigned minor, bool free_threaded)
{
	for (unsigned i = 0; i < row_count; i++) {
		if (table[i].minor == minor && table[i].free_threaded == free_threaded)
			return &table[i];
	}
	return NULL;
}

unsigned layouts__oldest_minor(void)
{
	return table[0].minor;
}

unsigned layouts__newest_minor(void)
{
	return table[row_count - 1].minor;
}

static uint64_t published_value(const char *debug_offsets, uint16_t position)
{
	uint64_t value;

	g_assert(position + sizeof(value) <= DEBUG_OFFSETS_BYTES);
	memcpy(&value, debug_offsets + position, sizeof(value));
	return value;
}

static bool differs(const char *debug_offsets, uint16_t position, uint16_t expected)
{
	return position != ABSENT && expected != ABSENT && published_value(debug_offsets, position) != expected;
}

static uint16_t completed(const char *debug_offsets, uint16_t position, uint16_t known)
{
	return position == ABSENT || known != ABSENT ? known : MIN(published_value(debug_offsets, position), ABSENT);
}

struct python_layout layouts__complete(const struct known_layout *known, const void *debug_offsets)
{
	struct python_layout layout;

#define X(field) layout.field = completed(debug_offsets, known->published.field, known->layout.field);
	PYTHON_LAYOUT_FIELDS(X)
#undef X
	/* 3.13 does not publish these two offsets, so they are trusted only if the struct has the expected size. */
	if (layout.interpreter_bytes != ABSENT && known->published.interpreter_code_epoch == ABSENT &&
	    layout.interpreter_bytes != (uint16_t)published_value(debug_offsets, known->published.interpreter_bytes))
		layout.interpreter_code_epoch = layout.interpreter_executors = ABSENT;
	return layout;
}

const char *layouts__first_difference(const struct known_layout *known, const void *debug_offsets)
{
	/* The size of an interpreter's state may differ, since it only guards two optional fields above. */
#define X(field)                                                                 \
	if (&known->layout.field != &known->layout.interpreter_bytes &&          \
	    differs(debug_offsets, known->published.field, known->layout.field)) \
		return #field;
	PYTHON_LAYOUT_FIELDS(X)
#undef X
	return NULL;
}

bool layouts__complete_objects(const struct known_layout *known, const void *debug_offsets,
			       struct object_layout *objects)
{
	bool fits = true;

#define X(field)                                                                                         \
	objects->field = completed(debug_offsets, known->objects_published.field, known->objects.field); \
	fits &= !differs(debug_offsets, known->objects_published.field, known->objects.field);
	OBJECT_LAYOUT_FIELDS(X)
#undef X
	return fits && objects->interpreter_modules != ABSENT;
}
