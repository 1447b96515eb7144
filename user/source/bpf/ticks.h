/* SPDX-License-Identifier: MIT */
/*
 * Perf events on every CPU that run a BPF program at irregular times, at a fixed mean rate. A thread redraws their
 * periods, and opens them on a CPU that comes online. Failures set errno.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ticks;

struct ticks_options {
	int program_fd;
	int hotplug_fd; /* the ring buffer of bpf/progs/hotplug.bpf.c */
	uint64_t mean_period_ns;
	bool includes_idle; /* The program also runs on a CPU that is idle. */
};

/* Returns 0 if such an event can be opened at all, or else -1. */
int ticks__probe(void);

struct ticks *ticks__start(const struct ticks_options *options);

/* When it returns, the program has run for the last time. */
void ticks__stop(struct ticks *ticks);
