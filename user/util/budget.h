/* SPDX-License-Identifier: MIT */
/*
 * Time budgets. A target decides how long its files and objects take to read, and all samples wait meanwhile, so each
 * kind of work that a target can cause is charged to a budget, and is skipped while that budget has no time left.
 *
 * A budget is a token bucket. It is a plain value that needs no cleanup, and it is not thread-safe.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "util/clock.h"

struct budget {
	uint64_t limit_ns; /* how much can be spent at once */
	unsigned refill;   /* each nanosecond spent comes back after this many on the wall clock; 0 for never */

	/* The rest is private, and starts as zero. */
	uint64_t spent_ns;
	uint64_t refilled_at_ns;
	uint64_t started_at_cpu_ns; /* 0 unless it is running */
};

/* While the budget is running, this includes the time since budget__start(), at the cost of a system call. */
bool budget__has_time(struct budget *budget);

/* Charges the calling thread's CPU time from the first call to the second. The budget does not refill in between. */
void budget__start(struct budget *budget);
void budget__stop(struct budget *budget);

/* Charges time that was measured in another way, such as waiting. A budget can be overdrawn. */
void budget__charge(struct budget *budget, uint64_t ns);

/* A budget for each key, such as a pid. Set only `initial`, which must refill: budgets that are full are forgotten. */
struct budget_table {
	struct budget initial;
	GHashTable *by_key;
	unsigned prune_at;
};

/* The result is valid until the next call for the same table. */
struct budget *budget_table__get(struct budget_table *table, uint64_t key);
void budget_table__clear(struct budget_table *table);
