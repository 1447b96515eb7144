/* SPDX-License-Identifier: MIT */
/* krait's own capabilities. docs/security.md says which each command keeps. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>

/* What krait may still have to do, beyond reading other users' processes and files. */
enum need {
	NEED_OUTPUT_FILES = 1 << 0,
	NEED_SIGNALS = 1 << 1,
	NEED_ARMING = 1 << 2,
	NEED_CLOCKS = 1 << 3,
	NEED_CLOCKS_AS_ADMIN = 1 << 4,
	NEED_UPROBE_EVENTS = 1 << 5,
};

bool privileges__have(unsigned capability);

/* Whether `attempt` returns 0 while this thread does without the capability. */
bool privileges__can_spare(unsigned capability, int (*attempt)(void));

/*
 * Gives up, for good, every capability that serves none of these needs, and says so if it cannot. Capabilities are a
 * thread's own: call it before any other is started. A command that is forked already keeps what it has.
 */
void privileges__keep_for(unsigned needs);
