/* SPDX-License-Identifier: MIT */
/* The names and meanings of the counters in include/counters.h. */
#pragma once

#include <stdint.h>

#include "counters.h"

const char *counter__name(enum counter counter);
const char *counter__meaning(enum counter counter);

/* The number of ticks on targets that did not become samples. */
uint64_t counters__lost(const struct counters *counters);
