/* SPDX-License-Identifier: MIT */
/*
 * Chooses the periods of one CPU's perf events, so that their ticks keep in step with no periodic work.
 *
 * A perf event has a fixed period, and only a system call changes it. So a CPU has two, whose rates are random but add
 * up to the sampling rate, and both are redrawn after a few dozen ticks or more. Because the sum holds at all times,
 * every tick has the same weight, even if a redraw comes late.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#define EVENTS_PER_CPU 2

struct tick_periods {
	uint64_t ns[EVENTS_PER_CPU];
	uint64_t mean_ns; /* between the ticks of both */
	uint64_t drawn_ns;
	double owed_ticks;
};

/* The time from one redraw to the next. It is random, so that the redraws keep in step with nothing either. */
uint64_t tick_periods__draw_lifetime(GRand *random, uint64_t mean_ns, uint64_t elapsed_ns);

/* Draws periods that start at `now_ns` and last for `lifetime_ns`. Before the first draw, only `mean_ns` is set. */
void tick_periods__draw(struct tick_periods *periods, GRand *random, uint64_t now_ns, uint64_t lifetime_ns);
