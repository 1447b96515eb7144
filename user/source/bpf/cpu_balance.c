/* SPDX-License-Identifier: MIT */
#include "source/bpf/cpu_balance.h"

#include <glib.h>

#include "util/clock.h"

/* A difference counts beyond this many standard deviations. Periodic work has more outliers than random work has. */
#define DEVIATIONS 6
/* Even for a thread that never leaves its CPU, the count of ticks is off by up to this many. */
#define STEADY_TICKS 4
/* The scheduler brings a running thread's clock up to date only at its own tick, which is commonly this long. */
#define SCHEDULER_TICK_NS (4 * NS_PER_MS)
/* No clock is exact at a recording's ends, and a smaller share would mislead nobody. */
#define TOLERATED_SHARE 0.02
#define TOLERATED_NS (10 * NS_PER_MS)

/* A context switch explains up to this much missing time. In a virtual machine one takes about 5 µs. */
#define MAX_SWITCH_NS (20 * NS_PER_US)

#define MAX_UNSETTLED_TICKS 20000

static double since(const struct cpu_balance *balance, const struct counters *counters, enum counter counter)
{
	return (double)(int64_t)(counters->of[counter] - balance->settled.of[counter]);
}

/* The time of the ticks less the time charged, or 0 if that is within the error of either. */
static double excess_ns(const struct cpu_balance *balance, const struct counters *counters)
{
	double tick_ns = (double)balance->tick_ns, used_ns = since(balance, counters, COUNT_cpu_used_ns);
	double ticks = since(balance, counters, COUNT_ticks_on_targets), excess = ticks * tick_ns - used_ns;
	double transitions = since(balance, counters, COUNT_cpu_transitions);
	/* Each turn on a CPU gains or loses about one tick, and short turns are no worse than independent ticks. */
	double variance =
		MIN(MAX(ticks, used_ns / tick_ns), since(balance, counters, COUNT_cpu_switches) + transitions);
	double rest =
		(ABS(excess) - TOLERATED_SHARE * used_ns - TOLERATED_NS - transitions * SCHEDULER_TICK_NS) / tick_ns -
		STEADY_TICKS;

	return rest > 0 && rest * rest > DEVIATIONS * DEVIATIONS * variance ? excess : 0;
}

bool cpu_balance__is_due(const struct cpu_balance *balance, const struct counters *counters)
{
	return excess_ns(balance, counters) != 0 ||
	       since(balance, counters, COUNT_ticks_on_targets) >= MAX_UNSETTLED_TICKS;
}

void cpu_balance__settle(struct cpu_balance *balance, const struct counters *counters)
{
	double excess = excess_ns(balance, counters);

	if (!cpu_balance__is_due(balance, counters))
		return;
	if (excess > 0)
		balance->stolen_ns += (uint64_t)excess;
	else if (-excess <= since(balance, counters, COUNT_cpu_switches) * MAX_SWITCH_NS)
		balance->switching_ns += (uint64_t)-excess;
	else
		balance->skipped_ns += (uint64_t)-excess;
	balance->settled = *counters;
}
