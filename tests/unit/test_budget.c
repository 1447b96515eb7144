/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <unistd.h>

#include "proc/process_budget.h"
#include "util/budget.h"

#define HOUR_NS (3600 * NS_PER_SECOND)

static void use_cpu(uint64_t ns)
{
	for (uint64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns; clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		continue;
}

TEST(a_running_budget_counts_cpu_time_and_not_sleep_and_does_not_refill)
{
	struct budget budget = {.limit_ns = 10 * NS_PER_MS, .refill = 1};

	budget__start(&budget);
	g_usleep(20000);
	assert_true(budget__has_time(&budget));
	use_cpu(10 * NS_PER_MS);
	assert_false(budget__has_time(&budget));
	budget__stop(&budget);
	assert_true(budget.spent_ns >= 10 * NS_PER_MS);
}

TEST(a_budget_refills_only_if_it_has_a_rate_and_only_to_its_limit)
{
	struct budget fixed = {.limit_ns = NS_PER_MS}, refilling = {.limit_ns = NS_PER_MS, .refill = 2};

	budget__charge(&fixed, NS_PER_MS);
	budget__charge(&refilling, 2 * NS_PER_MS);
	g_usleep(5000);
	assert_false(budget__has_time(&fixed));
	assert_true(budget__has_time(&refilling));
	assert_int_equal(refilling.spent_ns, 0);
}

TEST(a_table_forgets_full_budgets_and_keeps_debts)
{
	struct budget_table table = {.initial = {.limit_ns = NS_PER_SECOND, .refill = 10}};

	budget__charge(budget_table__get(&table, 0), HOUR_NS);
	for (uint64_t key = 1; key < 10000; key++)
		assert_true(budget__has_time(budget_table__get(&table, key)));
	assert_false(budget__has_time(budget_table__get(&table, 0)));
	assert_true(g_hash_table_size(table.by_key) <= 256);
	budget_table__clear(&table);
}

TEST(a_process_is_refused_when_its_own_budget_or_its_users_is_spent)
{
	struct process_budget budget = process_budget__of(NS_PER_SECOND);

	assert_true(process_budget__start(&budget, getpid()));
	budget__charge(budget.process, HOUR_NS);
	process_budget__stop(&budget);
	assert_false(process_budget__start(&budget, getpid()));
	budget_table__clear(&budget.processes);

	assert_true(process_budget__start(&budget, getpid()));
	budget__charge(budget.user, HOUR_NS);
	process_budget__stop(&budget);
	assert_false(process_budget__start(&budget, getpid()));
	process_budget__clear(&budget);
}
