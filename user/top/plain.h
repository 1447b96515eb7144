/* SPDX-License-Identifier: MIT */
/* `top` as text on stdout. */
#pragma once

#include "top/feed.h"

/* A report for each interval, then the last. A reader that leaves ends it. Returns -1 after saying what failed. */
int plain__run(struct feed *feed, const struct function_query *query);

/* Only the last, which sums the whole run. It waits for the feed's end. */
int plain__sum_up(struct feed *feed, const struct function_query *query);
