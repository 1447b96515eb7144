/* SPDX-License-Identifier: MIT */
/* `top` as plain text on stdout. */
#pragma once

#include "top/sampler.h"

/*
 * Prints a report for each interval if `is_periodic`, and one of the whole run when the sampler ends. If the reader of
 * a pipe goes away, it returns early, and that is not a failure.
 */
bool plain__run(struct sampler *sampler, const struct function_query *query, bool is_periodic, GError **error);
