/* SPDX-License-Identifier: MIT */
/* What must hold of any text or profile, for the fuzzers and the property tests. Each returns what is wrong, or NULL.
 */
#pragma once

#include "counters.h"
#include "format/format.h"

/* It is valid UTF-8 without anything that moves a cursor or turns the direction of writing. */
const char *faults__of_text(const char *text);
const char *faults__of_function(const struct function *function);

/* Its indexes lead somewhere, its values add up, and its text is sanitized. */
const char *faults__of_profile(const struct profile *profile);

/* All that pprof keeps comes back from it. */
const char *faults__through_pprof(const struct profile *profile);

/* The total comes back from folded text. */
const char *faults__through_folded(const struct profile *profile);

/* A count of samples with a marker is the sum of its reasons. */
const char *faults__of_counters(const struct counters *counters);
