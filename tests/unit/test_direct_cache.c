/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <stdbool.h>

#include "util/direct_cache.h"

#define SLOTS 8

static CACHE_SLOT(int) cache[SLOTS];

static bool hits(struct cache_key key)
{
	return direct_cache__hits(direct_cache__slot(cache, key), key);
}

static void put(struct cache_key key)
{
	direct_cache__slot(cache, key)->key = key;
}

TEST(a_direct_cache_hits_only_the_last_key_of_each_slot)
{
	assert_false(hits((struct cache_key){0, 0}));
	for (uint32_t part = 0; part <= SLOTS; part++)
		put((struct cache_key){1, part});
	assert_false(hits((struct cache_key){1, 0}));
	for (uint32_t part = 1; part <= SLOTS; part++) {
		assert_true(hits((struct cache_key){1, part}));
		assert_false(hits((struct cache_key){1 + SLOTS, part}));
	}
}
