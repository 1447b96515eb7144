/* SPDX-License-Identifier: MIT */
#include "python/layouts.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>

static GArray *table;

static struct known_layout *add_row(unsigned minor, bool free_threaded)
{
	struct known_layout row = {.minor = minor, .free_threaded = free_threaded};

#define X(field) row.layout.field = row.published.field = ABSENT;
	PYTHON_LAYOUT_FIELDS(X)
#undef X
#define X(field) row.objects.field = row.objects_published.field = ABSENT;
	OBJECT_LAYOUT_FIELDS(X)
#undef X
	g_array_append_val(table, row);
	return &g_array_index(table, struct known_layout, table->len - 1);
}

static const struct known_layout *rows(void)
{
	struct known_layout *row;

	if (!table) {
		table = g_array_new(FALSE, FALSE, sizeof(*row));
#define ROW(minor, free_threaded) row = add_row(minor, free_threaded);
#define AT(field, value) row->layout.field = (value);
#define PUBLISHED(field, value) row->published.field = (value);
#define OBJECT_AT(field, value) row->objects.field = (value);
#define OBJECT_PUBLISHED(field, value) row->objects_published.field = (value);
#include "python/layouts.inc"
	}
	return &g_array_index(table, struct known_layout, 0);
}

const struct known_layout *layouts__find(unsigned minor, bool free_threaded)
{
	const struct known_layout *all = rows();

	for (unsigned i = 0; i < table->len; i++) {
		if (all[i].minor == minor && all[i].free_threaded == free_threaded)
			return &all[i];
	}
	return NULL;
}

unsigned layouts__oldest_minor(void)
{
	return rows()[0].minor;
}

unsigned layouts__newest_minor(void)
{
	const struct known_layout *all = rows();

	return all[table->len - 1].minor;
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
	/* Where that is not published, only an interpreter of the same size is trusted to have it in the same place. */
	if (layout.interpreter_bytes != ABSENT && known->published.interpreter_code_epoch == ABSENT &&
	    layout.interpreter_bytes != (uint16_t)published_value(debug_offsets, known->published.interpreter_bytes))
		layout.interpreter_code_epoch = layout.interpreter_executors = ABSENT;
	return layout;
}

const char *layouts__first_difference(const struct known_layout *known, const void *debug_offsets)
{
#define X(field)                                                                 \
	if (&known->layout.field != &known->layout.interpreter_bytes &&          \
	    differs(debug_offsets, known->published.field, known->layout.field)) \
		name = name ? name : #field;
	const char *name = NULL;

	PYTHON_LAYOUT_FIELDS(X)
#undef X
	return name;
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
