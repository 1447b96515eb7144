/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "source/bpf/cpu_balance.h"
#include "util/clock.h"

#define TICK_NS (10 * NS_PER_MS)

struct books {
	struct cpu_balance balance;
	struct counters counters;
};

static void add_window(struct books *books, uint64_t ticks, uint64_t used_ticks, uint64_t switches)
{
	books->counters.of[COUNT_ticks_on_targets] += ticks;
	books->counters.of[COUNT_cpu_used_ns] += used_ticks * TICK_NS;
	books->counters.of[COUNT_cpu_switches] += switches;
	cpu_balance__settle(&books->balance, &books->counters);
}

TEST(a_shortfall_is_skipped_ticks_and_an_excess_is_stolen_time)
{
	struct books books = {.balance.tick_ns = TICK_NS};

	add_window(&books, 900, 1000, 50);
	add_window(&books, 1000, 1000, 50);
	add_window(&books, 1200, 1000, 50);
	assert_int_equal(books.balance.skipped_ns, 100 * TICK_NS);
	assert_int_equal(books.balance.stolen_ns, 200 * TICK_NS);
}

TEST(a_shortfall_of_microseconds_for_each_switch_is_put_down_to_switching)
{
	struct books books = {.balance.tick_ns = TICK_NS};

	add_window(&books, 600, 1000, 800000);
	assert_int_equal(books.balance.switching_ns, 400 * TICK_NS);
	assert_int_equal(books.balance.skipped_ns, 0);
}

TEST(a_shortfall_that_one_window_cannot_prove_is_booked_whole_later)
{
	struct books books = {.balance.tick_ns = TICK_NS};
	unsigned windows = 0;

	for (; !books.balance.skipped_ns && windows < 100; windows++)
		add_window(&books, 170, 190, 1000);
	assert_in_range(windows, 2, 50);
	assert_int_equal(books.balance.skipped_ns, TICK_NS * 20 * windows);
}

TEST(a_day_of_sampling_error_books_nothing_and_does_not_hide_a_shortfall)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct books books = {.balance.tick_ns = TICK_NS};

	for (int window = 0; window < 8640; window++) {
		unsigned ticks = 0;

		for (int turn = 0; turn < 1000; turn++)
			ticks += g_rand_int_range(random, 0, 20) == 0;
		add_window(&books, ticks, 50, 1000);
	}
	assert_int_equal(books.balance.skipped_ns + books.balance.stolen_ns, 0);
	add_window(&books, 0, 2000, 1000);
	assert_true(books.balance.skipped_ns > 1500 * TICK_NS);
}
