/* SPDX-License-Identifier: MIT */
/*
 * Code objects by id. BPF remembers which ids it has sent in a set-associative cache, and this mirrors that slot for
 * slot. So it is bounded, and has every object that BPF will not send again. A slot also keeps its previous entry, for
 * samples that were already in the ring when that was evicted.
 */
#pragma once

#include "python/code.h"

/* The memory for line tables and long names. Beyond it, new code objects lose their lines and get truncated names. */
#define MAX_CACHED_BYTES (256u << 20)

struct code_cache;

/* Free it with g_free(), after code_cache__drop() for every owner. */
struct code_cache *code_cache__new(void);

/* Stores a copy of the code, returns that, and clears the original. `owner` lists the entries of one process. */
const struct code *code_cache__put(struct code_cache *cache, uint32_t slot, uint64_t id, struct code *code,
				   GQueue *owner);

/* Returns NULL if the id is not in the cache. */
const struct code *code_cache__get(const struct code_cache *cache, uint64_t id);

/* Frees all entries of one process. */
void code_cache__drop(struct code_cache *cache, GQueue *owner);
