/* SPDX-License-Identifier: MIT */
/* Every counter, in Prometheus's text format. */
#pragma once

#include <glib.h>

#include "agent/stats.h"
#include "push/push.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

GBytes *metrics__render(const struct agent_stats *stats, struct push *push, enum sample_type sample_type);
