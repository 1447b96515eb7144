/* SPDX-License-Identifier: MIT */
/* Which of a pprof file's kinds of value is time, and what time. */
#pragma once

#include "pprof.pb-c.h"
#include "profile/profile.h"

struct pprof_values {
	size_t column;
	uint64_t ns; /* that 1 in the file stands for; 0 if the file does not say */
};

/* Sets the profile's measure and period. Refuses a file that has no time, or a value that is missing or negative. */
bool pprof_values__choose(struct pprof_values *values, const Pprof__Profile *file, struct profile *profile,
			  GError **error);

/* In the profile's unit. */
uint64_t pprof_values__of(const struct pprof_values *values, const Pprof__Sample *sample,
			  const struct profile *profile);
