/* SPDX-License-Identifier: MIT */
/* The data of the strip chart on the agent's page: stacked bars of CPU by time and service. */
#pragma once

#include <jansson.h>

#include "agent/history.h"

/*
 * Takes the result of history__summarize(), and describes the windows that overlap the query's range. The first of
 * them may start before the range. Times are milliseconds.
 *   services       [{name, cpu}], the busiest first
 *   layers         the names of the first few of those, or only of the query's service
 *   bars           [{since, until, covered, cpu, layers}]; since and until select exactly the bar's windows, covered
 *                  is the sum of their durations, and layers has the CPU time of each service in the list above
 *   previous       when the last window before the bars ended, or null
 *   next           when the first window after the bars began, or null
 *   min_gap        the shortest time without windows that counts as a gap; a bar ends where a gap begins
 *   damaged        how many files could not be read
 *   of_other_mode  how many windows have another sample type
 */
json_t *strip__to_json(const GPtrArray *windows, const struct history_query *query);
