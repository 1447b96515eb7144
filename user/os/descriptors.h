/* SPDX-License-Identifier: MIT */
/*
 * krait's own descriptors. Targets decide how many it would like to hold, so the highest numbers are kept for what is
 * open only for a moment: files of /proc, and the outputs.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Raises the soft limit to the hard one. */
void descriptors__raise_limit(void);

/* The least limit under which so many more can be held than are now. */
uint64_t descriptors__limit_for(unsigned more);

/* Whether one that was just opened may stay open for long. A negative one takes no room. */
bool descriptors__may_hold(int fd);

/* How often the answer was no. */
uint64_t descriptors__refusals(void);
