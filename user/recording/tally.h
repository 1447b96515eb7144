/* SPDX-License-Identifier: MIT */
/*
 * Adds up equal raw samples, and names each distinct one once, later. Naming native frames can mean reading megabytes
 * of DWARF, so it is put off until the end, or until MAX_TALLY_BYTES are waiting.
 */
#pragma once

#include "profile/timeline.h"
#include "python/code_cache.h"
#include "recording/places.h"
#include "stack/stack.h"

#define MAX_TALLY_BYTES (32u << 20)

struct tally;

/* One distinct sample. */
struct tally_entry;

/* Borrows all three. */
struct tally *tally__new(const struct stack_namer *namer, const struct places *places, struct counters *counters);
void tally__free(struct tally *tally);

/* Finds or adds. Returns NULL if the sample's process is not known. The entry lasts until the next flush. */
struct tally_entry *tally__enter(struct tally *tally, const struct sample_record *sample, size_t size,
				 const struct code_cache *codes);

void tally__add_time(struct tally_entry *entry, uint64_t ns);

/* Puts the entry on the profile's timeline, which it must have. The span's node and thread are filled in. */
void tally__add_span(struct tally *tally, const struct tally_entry *entry, const struct sample_record *sample,
		     struct span span);

/* An entry that is held lasts until it is released, through flushes and from one profile to the next. */
void tally__hold(struct tally_entry *entry);
void tally__release(struct tally_entry *entry);

bool tally__is_full(const struct tally *tally);

/* Puts all that is waiting into the profile. */
void tally__flush(struct tally *tally);

/* After a flush, when the namer has a new profile in place of this one. */
void tally__leave_profile(struct tally *tally, const struct profile *old);
