/* SPDX-License-Identifier: MIT */
/* CPU by time and service, as the page draws it. */
#pragma once

#include <jansson.h>

#include "agent/history.h"

#define STRIP_BARS 240
#define STRIP_LAYERS 6
#define STRIP_SERVICES 200

/*
 * Returns NULL with `error` set, or an object whose times are milliseconds:
 *   services  [{name, cpu}], the busiest first
 *   layers    names: the first of those, or only the query's service
 *   bars      [{since, until, covered, cpu, layers}]; each is a run of windows, which its range selects exactly
 *   damaged   how many files could not be read
 */
json_t *strip__make(struct history *history, const struct history_query *query, GError **error);
