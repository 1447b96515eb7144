/* SPDX-License-Identifier: MIT */
/*
 * Keeps krait within RLIMIT_NOFILE. The targets determine how many descriptors krait wants to hold, so the highest
 * numbers are reserved for files that are open only briefly: those of /proc, and the outputs.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Raises the soft limit to the hard one. */
void descriptors__raise_limit(void);

/* The smallest limit under which krait could hold `more` descriptors than it does now. */
uint64_t descriptors__limit_for(unsigned more);

/* Whether a descriptor that was just opened is below the reserve, and so may stay open. True for -1. */
bool descriptors__may_hold(int fd);

/* How many times descriptors__may_hold() has returned false. */
uint64_t descriptors__refusals(void);
