/* SPDX-License-Identifier: MIT */
/* The names and meanings of the counters in include/counters.h. */
#pragma once

#include <stdint.h>

#include "counters.h"

#define NAME_OF_COUNTER(name, meaning) #name,
#define MEANING_OF_COUNTER(name, meaning) meaning,

static inline const char *counter__name(enum counter counter)
{
	return (const char *const[]){COUNTERS(NAME_OF_COUNTER)}[counter];
}

static inline const char *counter__meaning(enum counter counter)
{
	return (const char *const[]){COUNTERS(MEANING_OF_COUNTER)}[counter];
}

/* The number of ticks on targets that did not become samples. */
static inline uint64_t counters__lost(const struct counters *counters)
{
	uint64_t lost = 0;

#define X(name, meaning) lost += counters->of[COUNT_##name];
	LOSS_COUNTERS(X)
#undef X
	return lost;
}
