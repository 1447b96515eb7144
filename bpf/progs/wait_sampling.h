/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Chooses which waits get a stack when there are too many, by stratified sampling.
 *
 * Each CPU has a threshold, which it doubles and halves to keep its stacks within a budget. A wait that reaches the
 * threshold gets a stack, and counts exactly. A thread's briefer waits are laid end to end and cut into strata of the
 * threshold's length. The wait that holds a random point of a stratum gets a stack, and counts for the whole stratum.
 * So a wait's expected weight is its length even if the work is periodic, and a thread's total is off by one stratum
 * at most.
 */
#pragma once

#include "bpf/process/waits.h"

#define BUDGET_PERIOD_NS 10000000ull

/* The threshold is this, shifted left by the CPU's level. At level 0 every wait gets a stack. */
#define LOWEST_THRESHOLD_NS 1024ull
#define HIGHEST_LEVEL 21

/* The budget is in fixed point, with this as 1, since a brief wait is charged by its chance of getting a stack. */
#define ONE_STACK LOWEST_THRESHOLD_NS

struct wait_budget {
	__u64 period_began_ns;
	__u32 spent;
	__u32 level;
};

PER_CPU(wait_budgets, struct wait_budget, 1);

static __always_inline bool wait_sampling__is_on(void)
{
	struct wait_budget *budget = lookup(wait_budgets, 0);

	return budget && budget->level;
}

/* Charges a wait that has ended to the budget, adjusts the level, and returns the threshold for that wait. */
static __always_inline __u64 wait_sampling__spend(__u64 ns, __u64 now)
{
	struct wait_budget *budget = lookup(wait_budgets, 0);
	__u64 share = settings.waits_per_second * ONE_STACK * BUDGET_PERIOD_NS / NS_PER_SECOND;
	__u64 periods;

	if (!budget || !share)
		return LOWEST_THRESHOLD_NS;
	periods = (now - at_most(budget->period_began_ns, now)) / BUDGET_PERIOD_NS;
	if (periods || budget->spent >= share + share / 2) {
		__u64 spent = budget->spent / (periods ?: 1);

		if (spent >= share + share / 2)
			budget->level = at_most(budget->level + 1, HIGHEST_LEVEL);
		else if (spent < share - share / 3)
			budget->level -= at_most(periods, budget->level);
		budget->period_began_ns = now;
		budget->spent = 0;
	}
	budget->spent += at_most(ns >> budget->level, ONE_STACK);
	return LOWEST_THRESHOLD_NS << budget->level;
}

/* Uses up `ns` of the stratum, which must have that much left. Returns its length if that passes its point. */
static __always_inline __u64 stratum__use(struct stratum *stratum, __u64 ns)
{
	bool was_ahead = stratum->left_ns > stratum->point_ns;

	stratum->left_ns -= ns;
	return was_ahead && stratum->left_ns <= stratum->point_ns ? stratum->length_ns : 0;
}

/* Returns a wait's weight, or 0 if it gets no stack. A brief wait can span the end of one stratum and the next. */
static __always_inline __u64 wait_sampling__weigh(struct stratum *stratum, __u64 ns, __u64 threshold_ns)
{
	__u64 first_ns = at_most(ns, stratum->left_ns), weight_ns;

	if (ns >= threshold_ns)
		return ns;
	weight_ns = stratum__use(stratum, first_ns);
	if (first_ns == ns)
		return weight_ns;
	*stratum = (struct stratum){
		.length_ns = threshold_ns, .left_ns = threshold_ns, .point_ns = bpf_get_prandom_u32() % threshold_ns};
	return weight_ns + stratum__use(stratum, ns - first_ns);
}
