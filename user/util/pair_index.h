/* SPDX-License-Identifier: MIT */
/*
 * A hash index over a GArray, whose key is the first eight bytes of each element. Unlike a GHashTable it stores no keys
 * or hashes, and needs no calls or divisions. That matters where every frame of every stack is looked up.
 */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

struct pair_index {
	GArray *array; /* borrowed; it must grow only through the index */
	size_t element_bytes;
	uint64_t seed;
	size_t mask;
	uint32_t *slots; /* indexes into the array plus one, or 0; at most half are in use */
};

/* The array must be empty. */
struct pair_index pair_index__of(GArray *array);
void pair_index__clear(struct pair_index *index);

/* Appends an element whose key is new, and returns its index. */
uint32_t pair_index__add(struct pair_index *index, const void *element);

/* Returns the slot that has this element's key, or else the free slot where it belongs. */
static inline uint32_t *pair_index__slot(const struct pair_index *index, const void *element)
{
	uint64_t key;
	__uint128_t product;

	memcpy(&key, element, sizeof(key));
	product = (__uint128_t)(key ^ index->seed) * 0x9e3779b97f4a7c15;
	for (size_t at = (uint64_t)(product >> 64) ^ (uint64_t)product >> 29;; at++) {
		uint32_t *slot = &index->slots[at & index->mask];

		if (!*slot || memcmp(index->array->data + (*slot - 1) * index->element_bytes, &key, sizeof(key)) == 0)
			return slot;
	}
}

/* Returns the index of the element with this key, and first appends the element if there is none. */
static inline uint32_t pair_index__intern(struct pair_index *index, const void *element)
{
	uint32_t found = *pair_index__slot(index, element);

	return found ? found - 1 : pair_index__add(index, element);
}
