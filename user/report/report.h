/* SPDX-License-Identifier: MIT */
/* `krait report`: reads one side or two, sums them up on stderr, and writes the profile or the comparison. */
#pragma once

#include "output/destinations.h"
#include "report/side.h"

/* `base` may be NULL. Returns the exit status, after saying what failed. */
int report__write(struct destinations *destinations, struct report_side *now, struct report_side *base,
		  enum basis basis);
