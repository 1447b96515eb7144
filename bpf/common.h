/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What every BPF source file includes. The files are linked into one object.
 *
 * Before the kernel runs a program, its verifier follows every path through it. Four of its rules shape this code:
 *
 *   - It gives up after a million instructions, and each branch can double the paths. A function that is not static is
 *     verified only once, on its own, so the large ones are global and __noinline. Such a function must return a
 *     number, and must check each pointer argument for NULL, even if no caller passes one: see REQUIRE().
 *   - It must see that every index is in bounds. That is what at_most() and the modulos are for.
 *   - It must see that every loop ends. Long loops use bpf_loop(), which calls a function for each step.
 *   - Calls nest at most 8 deep and share 512 bytes of stack, of which Linux 6.1 gives each a multiple of 32. So
 *     working memory is in maps, and the functions near the top of a deep chain are __always_inline.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include "counters.h"
#include "records.h"

#define UNUSED __attribute__((unused))

/* Begins a global function, with the checks for NULL that only the verifier needs. */
#define REQUIRE(pointers) \
	if (!(pointers))  \
	return 0

/* The Python walker and the native unwinder are also built for user space, to read threads that are asleep. */
#ifdef __bpf__
#include "bpf/helpers.h"
#else
#include "bpf/user_helpers.h"
#endif

/* A bpf_loop() callback must return one of these. */
#define LOOP_ON 0
#define LOOP_STOP 1

/* Turns any condition into one of those two, in a way that the verifier can follow. */
static __always_inline long stop_if(int condition)
{
	barrier_var(condition);
	return condition ? LOOP_STOP : LOOP_ON;
}

/* Returns the hash that results from adding a value to `hash`. It is fast, and not cryptographic. */
static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ull;
	return hash ^ (hash >> 29);
}
