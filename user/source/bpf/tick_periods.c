/* SPDX-License-Identifier: MIT */
#include "source/bpf/tick_periods.h"

#include "util/clock.h"

/* A period that happens to match a job's rhythm biases this many ticks. */
#define TICKS_PER_LIFETIME 32
#define MIN_LIFETIME_NS (20 * NS_PER_MS)

/*
 * A redraw interrupts every CPU, which in a virtual machine costs as much as dozens of samples. So at high rates a
 * lifetime grows to this share of the recording so far, which limits the bias, but not beyond that of the default rate.
 */
#define LIFETIMES_SO_FAR 16
#define MAX_GROWN_LIFETIME_NS (320 * NS_PER_MS)

/* The first periods start in debt, since an event lags half a tick on average and a redraw is repaid only gradually. */
#define FIRST_OWED_TICKS 1.5
/* The debt is larger only after krait was stopped. Repaying that would charge the lost time to the wrong stacks. */
#define MAX_OWED_TICKS 3.0

#define MIN_RATE_RATIO 0.001

uint64_t tick_periods__draw_lifetime(GRand *random, uint64_t mean_ns, uint64_t elapsed_ns)
{
	uint64_t grown_ns = CLAMP(elapsed_ns / LIFETIMES_SO_FAR, MIN_LIFETIME_NS, MAX_GROWN_LIFETIME_NS);

	return (uint64_t)((double)MAX(TICKS_PER_LIFETIME * mean_ns, grown_ns) * g_rand_double_range(random, 0.5, 1.5));
}

void tick_periods__draw(struct tick_periods *periods, GRand *random, uint64_t now_ns, uint64_t lifetime_ns)
{
	double ratio = g_rand_double_range(random, MIN_RATE_RATIO, 1), owed = FIRST_OWED_TICKS, rate;

	/* The kernel drops the elapsed part of a period when it is given a new one. The next periods repay that. */
	if (periods->ns[0]) {
		uint64_t elapsed_ns = now_ns - periods->drawn_ns;
		uint64_t ticks = elapsed_ns / periods->ns[0] + elapsed_ns / periods->ns[1];

		owed = periods->owed_ticks + (double)elapsed_ns / (double)periods->mean_ns - (double)ticks;
	}
	periods->owed_ticks = CLAMP(owed, -MAX_OWED_TICKS, MAX_OWED_TICKS);
	rate = 1 / (double)periods->mean_ns + periods->owed_ticks / (double)lifetime_ns;
	/*
	 * The shorter period is uniform between one and two mean periods. That spreads the risk of matching a job
	 * evenly over the jobs' frequencies, so that no job's error is much above that of independent random ticks.
	 */
	periods->ns[0] = (uint64_t)((1 + ratio) / rate);
	periods->ns[1] = (uint64_t)((1 + ratio) / rate / ratio);
	periods->drawn_ns = now_ns;
}
