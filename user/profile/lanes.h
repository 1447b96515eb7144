/* SPDX-License-Identifier: MIT */
#pragma once

#include "profile/timeline.h"

/*
 * Calls in different greenlets of one thread overlap without nesting, which no viewer can draw. This moves them to
 * extra threads, called lanes. `call_trees` has for each span the id of its outermost call; ids must grow with time.
 */
void lanes__separate(struct timeline *timeline, const uint64_t *call_trees);
