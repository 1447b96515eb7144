/* SPDX-License-Identifier: MIT */
#include "util/budget.h"

#define MIN_PRUNE_SIZE 256

/* A running budget does not refill. On a busy host, work takes far longer than its CPU time and would cost nothing. */
static void refill(struct budget *budget)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (budget->refill && !budget->started_at_cpu_ns)
		budget->spent_ns -= MIN(budget->spent_ns, (now_ns - budget->refilled_at_ns) / budget->refill);
	budget->refilled_at_ns = now_ns;
}

static uint64_t running_ns(const struct budget *budget)
{
	return budget->started_at_cpu_ns ? clock_ns(CLOCK_THREAD_CPUTIME_ID) - budget->started_at_cpu_ns : 0;
}

bool budget__has_time(struct budget *budget)
{
	refill(budget);
	return budget->spent_ns + running_ns(budget) < budget->limit_ns;
}

void budget__start(struct budget *budget)
{
	refill(budget);
	budget->started_at_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void budget__stop(struct budget *budget)
{
	budget__charge(budget, running_ns(budget));
	budget->started_at_cpu_ns = 0;
}

void budget__charge(struct budget *budget, uint64_t ns)
{
	refill(budget);
	budget->spent_ns += ns;
}

static gboolean is_full(G_GNUC_UNUSED void *key, void *budget, G_GNUC_UNUSED void *context)
{
	refill(budget);
	return !((struct budget *)budget)->spent_ns;
}

struct budget *budget_table__get(struct budget_table *table, uint64_t key)
{
	struct budget *budget;

	if (!table->by_key)
		table->by_key = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	budget = g_hash_table_lookup(table->by_key, GSIZE_TO_POINTER(key));
	if (budget)
		return budget;
	if (g_hash_table_size(table->by_key) >= table->prune_at) {
		g_hash_table_foreach_remove(table->by_key, is_full, NULL);
		table->prune_at = MAX(MIN_PRUNE_SIZE, 2 * g_hash_table_size(table->by_key));
	}
	budget = g_memdup2(&table->initial, sizeof(*budget));
	g_hash_table_insert(table->by_key, GSIZE_TO_POINTER(key), budget);
	return budget;
}

void budget_table__clear(struct budget_table *table)
{
	g_clear_pointer(&table->by_key, g_hash_table_unref);
}
