/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "source/bpf/tick_periods.h"
#include "util/clock.h"

#define RECORDINGS 1000

struct job {
	uint64_t period_ns;
	uint64_t busy_ns;
};

struct recording {
	uint64_t mean_ns;
	uint64_t ticks;
	uint64_t late_ns; /* Each redraw comes this long after it is due. */
};

/* Returns the number of ticks that fall on the job. */
static double record(GRand *random, struct job job, struct recording recording)
{
	uint64_t phase_ns = (uint64_t)(g_rand_double(random) * (double)job.period_ns);
	uint64_t duration_ns = recording.ticks * recording.mean_ns;
	struct tick_periods periods = {.mean_ns = recording.mean_ns};
	unsigned hits = 0;

	for (uint64_t from = 0, to; from < duration_ns; from = to) {
		uint64_t lifetime_ns = tick_periods__draw_lifetime(random, recording.mean_ns, from);

		tick_periods__draw(&periods, random, from, lifetime_ns);
		to = MIN(from + lifetime_ns + recording.late_ns, duration_ns);
		for (int i = 0; i < EVENTS_PER_CPU; i++) {
			for (uint64_t tick = from + periods.ns[i]; tick <= to; tick += periods.ns[i])
				hits += (tick + phase_ns) % job.period_ns < job.busy_ns;
		}
	}
	return hits;
}

/* For independent random ticks, the variance of a count equals its mean. Each job is busy for a tenth of the time. */
static void check_periodic_jobs(struct recording recording)
{
	static const double periods[] = {0.1, 0.5, 0.99, 1, 1.01, 1.5, 2, 3, 19, 32, 99};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (size_t i = 0; i < G_N_ELEMENTS(periods); i++) {
		uint64_t period_ns = (uint64_t)(periods[i] * (double)recording.mean_ns);
		double expected = (double)recording.ticks / 10, sum = 0, squares = 0;

		for (int round = 0; round < RECORDINGS; round++) {
			double error = record(random, (struct job){period_ns, period_ns / 10}, recording) - expected;

			sum += error;
			squares += error * error;
		}
		assert_true(ABS(sum / RECORDINGS) < 0.03 * expected);
		assert_true(squares / RECORDINGS < 1.5 * expected);
	}
}

/* The recordings have as many ticks as one window of the agent. */
TEST(a_periodic_job_has_ordinary_sampling_error_whatever_its_period)
{
	check_periodic_jobs((struct recording){10 * NS_PER_MS, 190, 0});
}

TEST(a_periodic_job_has_ordinary_sampling_error_also_once_redraws_are_rare)
{
	check_periodic_jobs((struct recording){NS_PER_MS, 8000, 0});
}

TEST(a_long_recording_has_no_more_redraws_at_a_high_rate_than_at_the_default)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	unsigned redraws = 0;

	for (uint64_t now_ns = 0; now_ns < 600 * NS_PER_SECOND; redraws++)
		now_ns += tick_periods__draw_lifetime(random, 100 * NS_PER_US, now_ns);
	assert_in_range(redraws, 600 * 2.9, 600 * 3.4);
}

TEST(steady_work_is_right_to_three_ticks_also_when_redraws_are_late)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < RECORDINGS; round++) {
		int mean_ns = round % 2 ? NS_PER_MS : 10 * NS_PER_MS, ticks = g_rand_int_range(random, 3, 5000);
		struct recording recording = {mean_ns, ticks, g_rand_int_range(random, 0, 5 * mean_ns)};

		assert_in_range(record(random, (struct job){1, 1}, recording), ticks - 3, ticks + 3);
	}
}
