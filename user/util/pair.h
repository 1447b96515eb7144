/* SPDX-License-Identifier: MIT */
/* Two 32-bit numbers as the key of a GHashTable, held in the pointer itself. */
#pragma once

#include <glib.h>
#include <stdint.h>

G_STATIC_ASSERT(sizeof(void *) == sizeof(uint64_t));

static inline void *pair(uint32_t high, uint32_t low)
{
	return (void *)((uint64_t)high << 32 | low);
}

/* g_direct_hash() would ignore the high number. */
static inline guint hash_pair(const void *key)
{
	return ((uint64_t)key * 0x9e3779b97f4a7c15) >> 32;
}
