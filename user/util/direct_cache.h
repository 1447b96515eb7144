/* SPDX-License-Identifier: MIT */
/*
 * A direct-mapped cache: each key has one possible slot, and a new key evicts whatever is there. It is a plain array,
 * which is empty when it is zeroed. After a miss, the caller stores both the value and the key in the slot.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct cache_key {
	uint64_t id;   /* a key whose id is 0 never hits */
	uint32_t part; /* consecutive parts of one id get different slots */
} __attribute__((packed, aligned(4)));

/* The type of a slot. A cache is an array of these, whose length should be a power of two. */
#define CACHE_SLOT(type)              \
	struct {                      \
		struct cache_key key; \
		type value;           \
	}

#define direct_cache__slot(cache, key) (&(cache)[((key).id * 5 + (key).part) % G_N_ELEMENTS(cache)])
#define direct_cache__hits(slot, wanted) \
	((wanted).id && (slot)->key.id == (wanted).id && (slot)->key.part == (wanted).part)
