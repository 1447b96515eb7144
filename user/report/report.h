/* SPDX-License-Identifier: MIT */
/* The work of `krait report`: reads its inputs, sums them up on stderr, and writes the profile or the comparison. */
#pragma once

#include "output/destinations.h"
#include "report/report_input.h"

/* `base` may be NULL. Returns the exit status. If an output fails, that has been printed and `error` is not set. */
int report__write(struct destinations *destinations, struct report_input *now, const struct report_input *base,
		  enum basis basis, GError **error);
