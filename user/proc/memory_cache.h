/* SPDX-License-Identifier: MIT */
/*
 * Caches the pages of a process's memory, because every read costs a round trip to a helper. It is meant for many small
 * reads in a short time, and does not see changes to a page that it has read.
 */
#pragma once

#include <sys/types.h>

#include "target_memory.h"

struct memory_cache;

struct memory_cache *memory_cache__new(pid_t thread);
void memory_cache__free(struct memory_cache *cache);

/* The `read` of a struct target_memory whose context is the cache. */
bool memory_cache__read(void *cache, __u64 address, void *copy, size_t size);
