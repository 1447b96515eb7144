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

#include "counters.h"
#include "records.h"

/* The Python walker and the native unwinder are also built for user space, to read threads that are asleep. */
#ifdef __bpf__
#include "bpf/helpers.h"
#else
#include "bpf/user_helpers.h"
#endif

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

#ifdef __bpf__
/* When the recording ended, or 0. The programs go on running for as long as detaching them takes. */
extern __u64 stopped_ns;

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
#endif

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ull;
	return hash ^ (hash >> 29);
}
