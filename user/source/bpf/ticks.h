/* SPDX-License-Identifier: MIT */
/*
 * Perf events on every CPU that run a BPF program at irregular times, at a fixed mean rate. A thread redraws their
 * periods, and opens them on a CPU that comes online. Errors are negative errno values.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_RATE_HZ 10000

struct ticks;

struct ticks_options {
	int program_fd;
	int hotplug_fd; /* the ring buffer of bpf/progs/hotplug.bpf.c */
	uint64_t mean_period_ns;
	bool includes_idle; /* the program also runs on a CPU that is idle */
};

/* Whether such an event can be opened at all. */
int ticks__probe(void);

/* MAX_RATE_HZ, or less if the kernel would throttle that. */
unsigned ticks__max_rate(void);

/* Returns NULL with errno set. */
struct ticks *ticks__start(const struct ticks_options *options);

/* When it returns, the program has run for the last time. */
void ticks__stop(struct ticks *ticks);
