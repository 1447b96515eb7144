/* SPDX-License-Identifier: MIT */
/* Puts the time that threads spend off a CPU under their stacks. bpf/process/waits.h says how the two are reported. */
#pragma once

#include "collect/aggregator.h"

struct waits;

/* Borrows both. With `gil_only`, only waits with the GIL held count. */
struct waits *waits__new(struct aggregator *aggregator, struct counters *counters, bool gil_only);
void waits__free(struct waits *waits);

/* Time goes into this profile from now on. `began_ns` is its start by the monotonic clock. */
void waits__begin(struct waits *waits, const struct profile *profile, uint64_t began_ns);

/* A stack that user space read is good only if the thread did not run before `read_by_ns`. For others that is 0. */
void waits__add_stack(struct waits *waits, const struct sample_record *sample, size_t size,
		      const struct code_cache *codes, uint64_t read_by_ns);

void waits__add_time(struct waits *waits, const struct wait_record *record);

/* A thread that sleeps sends no samples, at which its name would be read again. Call this about once a second. */
void waits__refresh_names(struct waits *waits, const struct sample_labels *places, struct profile *profile,
			  uint64_t now_ns);

void waits__end_thread(struct waits *waits, uint32_t tid);

/* Forgets the threads whose end was lost to a full ring. Call it now and then. */
void waits__sweep(struct waits *waits, const struct images *images);
