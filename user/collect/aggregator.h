/* SPDX-License-Identifier: MIT */
/*
 * Adds up equal raw samples, and names each distinct one once, later. Naming native frames can mean reading megabytes
 * of DWARF, so it is put off until the end, or until MAX_AGGREGATOR_BYTES are waiting.
 */
#pragma once

#include "collect/sample_labels.h"
#include "profile/timeline.h"
#include "python/code_cache.h"
#include "stack/stack.h"

#define MAX_AGGREGATOR_BYTES (32u << 20)

struct aggregator;

/* One distinct sample. */
struct aggregator_entry;

/* Borrows all three. */
struct aggregator *aggregator__new(const struct stack_namer *namer, const struct sample_labels *places,
				   struct counters *counters);
void aggregator__free(struct aggregator *aggregator);

/* Finds or adds. Returns NULL if the sample's process is not known. The entry lasts until the next flush. */
struct aggregator_entry *aggregator__enter(struct aggregator *aggregator, const struct sample_record *sample,
					   size_t size, const struct code_cache *codes);

void aggregator__add_time(struct aggregator_entry *entry, uint64_t ns);

/* Puts the entry on the profile's timeline, which it must have. The span's node and thread are filled in. */
void aggregator__add_span(struct aggregator *aggregator, const struct aggregator_entry *entry,
			  const struct sample_record *sample, struct span span);

/* An entry that is held lasts until it is released, through flushes and from one profile to the next. */
void aggregator__hold(struct aggregator_entry *entry);
void aggregator__release(struct aggregator_entry *entry);

bool aggregator__is_full(const struct aggregator *aggregator);

/* Puts all that is waiting into the profile. */
void aggregator__flush(struct aggregator *aggregator);

/* After a flush, when the namer has a new profile in place of this one. */
void aggregator__leave_profile(struct aggregator *aggregator, const struct profile *old);
