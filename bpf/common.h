/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What every BPF source file uses. The files are linked into one object.
 *
 * Functions that are not static are verified once, on their own, which keeps each program far below the verifier's
 * budget. The price is that they return scalars and must check every pointer argument for NULL.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include "kernel.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "counters.h"
#include "records.h"

#define UNUSED __attribute__((unused))

/* Results of a bpf_loop() callback. */
#define LOOP_ON 0
#define LOOP_STOP 1

/* The verifier takes a global function's result for any number. A compiler that knows better would drop this. */
static __always_inline long loop_result(int stop)
{
	barrier_var(stop);
	return stop ? LOOP_STOP : LOOP_ON;
}

extern const volatile struct settings settings;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps") __weak;

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct counters);
} counters SEC(".maps") __weak;

/* Working memory that is too large for the 512 bytes of BPF stack. */
#define PER_CPU(name, value_type, entries)               \
	struct {                                         \
		__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY); \
		__uint(max_entries, entries);            \
		__type(key, __u32);                      \
		__type(value, value_type);               \
	} name SEC(".maps")

static __always_inline void *entry_of(void *array, __u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

static __always_inline void count(enum counter counter, __u64 amount)
{
	struct counters *all = entry_of(&counters, 0);

	/* Atomic because a tick can interrupt a tracepoint's program on the same CPU. */
	if (all)
		__sync_fetch_and_add(&all->of[counter], amount);
}

/* A wake-up costs more than a whole sample, so user space normally comes by on a timer. */
static __always_inline __u64 wakeup_if_filling(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_wake_bytes ? BPF_RB_FORCE_WAKEUP
										      : BPF_RB_NO_WAKEUP;
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ull;
	return hash ^ (hash >> 29);
}

/* min(value, limit), in a form that the compiler cannot rearrange into one the verifier does not follow. */
static __always_inline __u64 at_most(__u64 value, __u64 limit)
{
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "r"(limit));
	return value;
}

/* Fails, instead of waiting, for a page that is not in memory. */
static __always_inline long read_user(void *copy, __u32 size, __u64 address)
{
	return bpf_probe_read_user(copy, size, (const void *)address);
}

static __always_inline long read_pointer(__u64 *pointer, __u64 address)
{
	return read_user(pointer, sizeof(*pointer), address);
}

static __always_inline long read_object(struct object_copy *copy, __u32 size, __u64 address)
{
	return read_user(copy->bytes, at_most(size, OBJECT_BYTES), address);
}
