/* SPDX-License-Identifier: MIT */
/*
 * One stack for each thread, for `krait dump`. A thread that is asleep is read from user space, and any other is caught
 * by its next tick or switch.
 */
#pragma once

#include "collect/aggregator.h"

struct thread_dump;

struct thread_dump *thread_dump__new(struct aggregator *aggregator);
void thread_dump__free(struct thread_dump *moment);

/* From a sweep, which makes the thread one to wait for. See struct sleepers and waits__add_stack(). */
void thread_dump__add_sleeper(struct thread_dump *moment, const struct sample_record *sample, size_t size,
			      const struct code_cache *codes, uint64_t read_by_ns);

void thread_dump__add_sample(struct thread_dump *moment, const struct sample_record *sample, size_t size,
			     const struct code_cache *codes);
void thread_dump__add_wait(struct thread_dump *moment, const struct wait_record *record);
void thread_dump__end_thread(struct thread_dump *moment, uint32_t tid);

/* Whether every thread has a stack that no further try would improve. */
bool thread_dump__is_complete(const struct thread_dump *moment);

/* Gives each thread's stack this much time in the aggregator. A thread without one gets the marker [torn]. */
void thread_dump__finish(struct thread_dump *moment, uint64_t ns);
