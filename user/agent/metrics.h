/* SPDX-License-Identifier: MIT */
/* The counters of sampling, of the agent and of pushing, in Prometheus's text format. */
#pragma once

#include "push/push.h"

#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

GBytes *metrics__render(struct push *push, enum sample_type sample_type);
