/* SPDX-License-Identifier: MIT */
#include "property.h"

#include "util/hash.h"
#include "util/pair_index.h"

struct element {
	uint32_t key[2];
	uint32_t round;
};

PROPERTY(an_element_keeps_the_place_and_the_content_that_it_first_got, 20)
{
	g_autoptr(GArray) array = g_array_new(FALSE, FALSE, sizeof(struct element));
	g_autoptr(GHashTable) first_rounds = g_hash_table_new(hash_pair, NULL);
	struct pair_index index = pair_index__of(array);
	int range = g_rand_int_range(random, 1, 200);

	for (uint32_t round = 0; round < 20000; round++) {
		struct element wanted = {{g_rand_int_range(random, -1, range), g_rand_int_range(random, 0, range)},
					 round};
		uint32_t place = pair_index__intern(&index, &wanted);
		void *key = pair(wanted.key[0], wanted.key[1]);

		if (!g_hash_table_contains(first_rounds, key))
			g_hash_table_insert(first_rounds, key, GUINT_TO_POINTER(round));
		wanted.round = GPOINTER_TO_UINT(g_hash_table_lookup(first_rounds, key));
		assert_int_equal(array->len, g_hash_table_size(first_rounds));
		assert_memory_equal(&g_array_index(array, struct element, place), &wanted, sizeof(wanted));
	}
	pair_index__clear(&index);
}
