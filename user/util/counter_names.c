/* SPDX-License-Identifier: MIT */
#include "util/counter_names.h"

static const struct {
	const char *name;
	const char *meaning;
} words[COUNTER_COUNT] = {
#define X(name, meaning) {#name, meaning},
	COUNTERS(X)
#undef X
};

const char *counter__name(enum counter counter)
{
	return words[counter].name;
}

const char *counter__meaning(enum counter counter)
{
	return words[counter].meaning;
}

uint64_t counters__lost(const struct counters *counters)
{
	uint64_t lost = 0;

#define X(name, meaning) lost += counters->of[COUNT_##name];
	LOSS_COUNTERS(X)
#undef X
	return lost;
}
