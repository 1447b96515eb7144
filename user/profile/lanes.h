/* SPDX-License-Identifier: MIT */
#pragma once

#include "profile/timeline.h"

/*
 * Calls in different greenlets of one thread overlap without nesting, which no viewer can draw. This moves such spans
 * to extra threads. `families` has a number for each span, which is the same for those that do nest, and grows with
 * time.
 */
void lanes__separate(struct timeline *timeline, const uint64_t *families);
