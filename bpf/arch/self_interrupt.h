/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Raises an interrupt on the current CPU, which then fires the tracepoint irq_work_exit.
 *
 * No helper is meant for that. But the kernel wakes the waiters of a ring buffer from such an interrupt, and draining
 * an empty user ring buffer can ask for that wake-up without using up any room. These rings have no waiters. A ring
 * has at most one interrupt on its way, for some microseconds, so a few rings serve any number of CPUs in turn.
 */
#pragma once

#include "bpf/arch/arch.h"

#define FOR_EACH_INTERRUPT_RING(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define INTERRUPT_RINGS 8

#define X(number)                                        \
	struct {                                         \
		__uint(type, BPF_MAP_TYPE_USER_RINGBUF); \
		__uint(max_entries, PAGE_SIZE);          \
	} interrupt_ring_##number SEC(".maps");
FOR_EACH_INTERRUPT_RING(X)
#undef X

/* For each ring: the number of the CPU whose interrupt is on its way, plus one. */
static __u32 interrupted_cpus[INTERRUPT_RINGS];

static long ignore_entry(UNUSED struct bpf_dynptr *entry, UNUSED void *context)
{
	return LOOP_STOP;
}

/* Returns false if every ring is in use. */
static __always_inline bool self_interrupt__raise(void)
{
	__u32 cpu = bpf_get_smp_processor_id() + 1;

#define X(number)                                                            \
	if (!__sync_val_compare_and_swap(&interrupted_cpus[number], 0, cpu)) \
		return bpf_user_ringbuf_drain(&interrupt_ring_##number, ignore_entry, NULL, BPF_RB_FORCE_WAKEUP) >= 0;
	FOR_EACH_INTERRUPT_RING(X)
#undef X
	return false;
}

/* Call this at each irq_work_exit. */
static __always_inline void self_interrupt__acknowledge(void)
{
	__u32 cpu = bpf_get_smp_processor_id() + 1;

	for (int i = 0; i < INTERRUPT_RINGS; i++) {
		if (interrupted_cpus[i] == cpu)
			interrupted_cpus[i] = 0;
	}
}
