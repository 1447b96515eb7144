/* SPDX-License-Identifier: MIT */
#pragma once

#include <glib.h>
#include <stdint.h>

/* A seed for hashing data that a target controls, so that the target cannot choose collisions. */
static inline uint64_t random_seed(void)
{
	return (uint64_t)g_random_int() << 32 | g_random_int();
}
