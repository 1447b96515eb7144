/* SPDX-License-Identifier: MIT */
/*
 * Compares the ticks with the CPU time that the scheduler charged, and counts any difference that chance cannot
 * explain.
 *
 * Ticks fall short when the kernel leaves some out, which it does silently. They also fall short for a thread
 * that is woken very often, since it is charged for some microseconds before it runs. They are too many when a thread
 * holds a CPU and is not charged for it, since ticks go by the wall clock.
 *
 * To settle the balance is to add the difference to the total for its cause, and to start comparing anew.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "counters.h"

struct cpu_balance {
	uint64_t tick_ns;
	struct counters settled; /* the counters when the balance was last settled */
	uint64_t skipped_ns;     /* these three are totals, which only grow */
	uint64_t switching_ns;
	uint64_t stolen_ns;
};

/*
 * Whether it is time to settle: the ticks and the CPU time differ, or have agreed for so long that a new difference
 * would be lost in their noise. The counters may lack the time that threads have used since their last ticks.
 */
bool cpu_balance__is_due(const struct cpu_balance *balance, const struct counters *counters);

/* Adds the difference to one of the totals. The counters must include all CPU time so far. */
void cpu_balance__settle(struct cpu_balance *balance, const struct counters *counters);
