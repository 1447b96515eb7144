/* SPDX-License-Identifier: MIT */
/*
 * One stack for each thread, for `krait dump`. A thread that is asleep is read from user space, and any other is caught
 * by its next tick or switch.
 */
#pragma once

#include "recording/tally.h"

struct moment;

struct moment *moment__new(struct tally *tally);
void moment__free(struct moment *moment);

/* From a sweep, which makes the thread one to wait for. See struct sleepers and waits__add_stack(). */
void moment__add_sleeper(struct moment *moment, const struct sample_record *sample, size_t size,
			 const struct code_cache *codes, uint64_t read_by_ns);

void moment__add_sample(struct moment *moment, const struct sample_record *sample, size_t size,
			const struct code_cache *codes);
void moment__add_wait(struct moment *moment, const struct wait_record *record);
void moment__end_thread(struct moment *moment, uint32_t tid);

/* Whether every thread has a stack that no further try would improve. */
bool moment__is_complete(const struct moment *moment);

/* Gives each thread's stack this much time in the tally. A thread without one gets the marker [torn]. */
void moment__finish(struct moment *moment, uint64_t ns);
