/* SPDX-License-Identifier: MIT */
/*
 * Reads each page of a process's memory once, since every read is a job for a helper. It is for many small reads in
 * a short time, and does not see what changes meanwhile.
 */
#pragma once

#include <sys/types.h>

#include "target_memory.h"

struct memory_cache;

struct memory_cache *memory_cache__new(pid_t thread);
void memory_cache__free(struct memory_cache *cache);

/* The result borrows the cache. */
struct target_memory memory_cache__memory(struct memory_cache *cache);
