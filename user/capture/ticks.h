/* SPDX-License-Identifier: MIT */
/* A clock on every CPU that runs a BPF program at a fixed period. Errors are negative errno values. */
#pragma once

#include <stdint.h>

#define MAX_RATE_HZ 10000

struct ticks;

/* Whether such a clock can be opened at all. */
int ticks__probe(void);

/* MAX_RATE_HZ, or less if the kernel would throttle that. */
unsigned ticks__max_rate(void);

/* Starts the clocks of the CPUs that are online. Returns NULL with errno set. */
struct ticks *ticks__start(int program_fd, uint64_t period_ns);

/* When it returns, the program has run for the last time. */
void ticks__stop(struct ticks *ticks);

/* Starts the clocks of CPUs that have come online since. */
void ticks__cover_new_cpus(struct ticks *ticks);
