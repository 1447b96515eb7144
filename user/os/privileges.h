/* SPDX-License-Identifier: MIT */
/* krait's own capabilities. docs/security.md says which each command keeps. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>

/* What krait still has to do after it drops privileges, besides reading other users' processes and files. */
enum need {
	NEED_OUTPUT_FILES = 1 << 0,
	NEED_SIGNALS = 1 << 1,
	NEED_ARMING = 1 << 2,
	NEED_PERF_EVENTS = 1 << 3,
	NEED_PERF_EVENTS_AS_ADMIN = 1 << 4,
	NEED_UPROBE_EVENTS = 1 << 5,
};

bool privileges__have(unsigned capability);

/* Whether `attempt` succeeds while this thread has the capability switched off. */
bool privileges__can_spare(unsigned capability, bool (*attempt)(void));

/*
 * Drops for good every capability that these needs do not require, and warns if it cannot. Capabilities are per thread,
 * so call this before starting any. A command that is already forked keeps its own.
 */
void privileges__keep_for(unsigned needs);
