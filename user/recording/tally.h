/* SPDX-License-Identifier: MIT */
/*
 * Counts equal raw samples, and names each distinct one once, later. Naming native frames can mean reading megabytes
 * of DWARF, so it is put off until the end, or until MAX_TALLY_BYTES are waiting.
 */
#pragma once

#include "python/code_cache.h"
#include "stack/stack.h"

#define MAX_TALLY_BYTES (32u << 20)

struct tally;

/* Borrows all three. With `by_thread`, equal samples of two threads stay apart. */
struct tally *tally__new(const struct stack_namer *namer, const struct code_cache *codes, struct counters *counters,
			 bool by_thread);
void tally__free(struct tally *tally);

/* Counts the sample if an equal one is waiting. Otherwise returns false, and it should be added. */
bool tally__count(struct tally *tally, const struct sample_record *sample, size_t size);

/* `root` is the node of the profile that the stack goes under. */
void tally__add(struct tally *tally, const struct sample_record *sample, size_t size, uint32_t root);

bool tally__is_full(const struct tally *tally);

/* Puts all that is waiting into the profile. */
void tally__flush(struct tally *tally);
