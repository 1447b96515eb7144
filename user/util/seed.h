/* SPDX-License-Identifier: MIT */
#pragma once

#include <glib.h>
#include <stdint.h>

/* For hashes of what a target controls, so that it cannot choose collisions. */
static inline uint64_t random_seed(void)
{
	return (uint64_t)g_random_int() << 32 | g_random_int();
}
