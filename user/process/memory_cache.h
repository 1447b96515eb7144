/* SPDX-License-Identifier: MIT */
/*
 * Reads each page of a process's memory once, since every read is a job for a helper. It is for many small reads in
 * a short time, and does not see what changes meanwhile.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct memory_cache;

struct memory_cache *memory_cache__new(pid_t thread);
void memory_cache__free(struct memory_cache *cache);

/* As procfs__read_memory(). */
bool memory_cache__read(struct memory_cache *cache, uint64_t address, void *copy, size_t size);
