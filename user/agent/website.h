/* SPDX-License-Identifier: MIT */
/* What the agent answers at each path. */
#pragma once

#include "agent/history.h"
#include "agent/server.h"
#include "agent/taps.h"
#include "agent/token.h"
#include "push/push.h"

#define DEFAULT_PROFILE_SECONDS 30
#define MAX_PROFILE_SECONDS 600

/* /healthz fails when a window is this much overdue. */
#define OVERDUE_SECONDS 60

struct website {
	const char *host;
	struct token token;
	uint64_t started_ns; /* since 1970 */
	uint64_t interval_ns;
	enum sample_type sample_type;
	uint64_t period_ns;
	struct agent_stats *stats;
	struct history *history;
	struct taps *taps;
	struct push *push;
	_Atomic bool is_reading;
};

/* Its context is a struct website. */
server_handler website__answer;
