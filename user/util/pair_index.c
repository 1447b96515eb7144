/* SPDX-License-Identifier: MIT */
#include "util/pair_index.h"

#include "util/hash.h"

#define FIRST_SLOTS 64

struct pair_index pair_index__of(GArray *array)
{
	return (struct pair_index){.array = array,
				   .element_bytes = g_array_get_element_size(array),
				   .seed = random_seed(),
				   .mask = FIRST_SLOTS - 1,
				   .slots = g_new0(uint32_t, FIRST_SLOTS)};
}

void pair_index__clear(struct pair_index *index)
{
	g_clear_pointer(&index->slots, g_free);
}

static void grow(struct pair_index *index)
{
	g_free(index->slots);
	index->mask = 2 * index->mask + 1;
	index->slots = g_new0(uint32_t, index->mask + 1);
	for (uint32_t i = 0; i < index->array->len; i++)
		*pair_index__slot(index, index->array->data + i * index->element_bytes) = i + 1;
}

uint32_t pair_index__add(struct pair_index *index, const void *element)
{
	if (index->array->len > index->mask / 2)
		grow(index);
	*pair_index__slot(index, element) = index->array->len + 1;
	return g_array_append_vals(index->array, element, 1)->len - 1;
}
