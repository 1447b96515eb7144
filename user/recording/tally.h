/* SPDX-License-Identifier: MIT */
/*
 * Counts equal raw samples, and names each distinct one once, later. Naming native frames can mean reading megabytes
 * of DWARF, so it is put off until the end, or until MAX_TALLY_BYTES are waiting.
 */
#pragma once

#include "profile/timeline.h"
#include "python/code_cache.h"
#include "recording/places.h"
#include "stack/stack.h"

#define MAX_TALLY_BYTES (32u << 20)

struct tally;

/* Borrows all four. */
struct tally *tally__new(const struct stack_namer *namer, const struct code_cache *codes, const struct places *places,
			 struct counters *counters);
void tally__free(struct tally *tally);

/* Returns false if the sample has no place, and is lost. */
bool tally__add(struct tally *tally, const struct sample_record *sample, size_t size);

/* Puts the sample that was added last on the profile's timeline. The span's node is filled in when that is known. */
void tally__add_span(struct tally *tally, const struct span *span);

bool tally__is_full(const struct tally *tally);

/* Puts all that is waiting into the profile. */
void tally__flush(struct tally *tally);
