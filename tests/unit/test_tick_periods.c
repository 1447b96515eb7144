/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "source/bpf/tick_periods.h"

#define MEAN_NS UINT64_C(10000000)
#define RECORDINGS 1000

struct job {
	uint64_t period_ns;
	uint64_t busy_ns;
};

/* The ticks on the job in one recording. Each redraw comes `late_ns` after it is due. */
static double record(GRand *random, struct job job, uint64_t duration_ns, uint64_t late_ns)
{
	uint64_t phase_ns = (uint64_t)(g_rand_double(random) * (double)job.period_ns);
	uint64_t lifetime_ns = tick_periods__draw_lifetime(random, MEAN_NS);
	struct tick_periods periods = {.mean_ns = MEAN_NS};
	unsigned hits = 0;

	tick_periods__draw(&periods, random, 0, lifetime_ns);
	for (uint64_t from = 0, to; from < duration_ns; from = to) {
		to = MIN(from + lifetime_ns + late_ns, duration_ns);
		for (int i = 0; i < EVENTS_PER_CPU; i++) {
			for (uint64_t tick = from + periods.ns[i]; tick <= to; tick += periods.ns[i])
				hits += (tick + phase_ns) % job.period_ns < job.busy_ns;
		}
		lifetime_ns = tick_periods__draw_lifetime(random, MEAN_NS);
		tick_periods__draw(&periods, random, to, lifetime_ns);
	}
	return hits;
}

/* For independent random ticks, the variance of a count equals its mean. The recordings are one agent window long. */
TEST(a_periodic_job_has_ordinary_sampling_error_whatever_its_period)
{
	static const double periods[] = {0.1, 0.5, 0.99, 1, 1.01, 1.5, 2, 3, 19, 32, 99};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (size_t i = 0; i < G_N_ELEMENTS(periods); i++) {
		uint64_t period_ns = (uint64_t)(periods[i] * MEAN_NS);
		double expected = 19, sum = 0, squares = 0;

		for (int round = 0; round < RECORDINGS; round++) {
			double error =
				record(random, (struct job){period_ns, period_ns / 10}, 190 * MEAN_NS, 0) - expected;

			sum += error;
			squares += error * error;
		}
		assert_true(ABS(sum / RECORDINGS) < 0.03 * expected);
		assert_true(squares / RECORDINGS < 1.5 * expected);
	}
}

TEST(steady_work_is_right_to_three_ticks_also_when_redraws_are_late)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < RECORDINGS; round++) {
		int ticks = g_rand_int_range(random, 3, 5000);
		uint64_t late_ns = g_rand_int_range(random, 0, 5 * MEAN_NS);

		assert_in_range(record(random, (struct job){1, 1}, ticks * MEAN_NS, late_ns), ticks - 3, ticks + 3);
	}
}
