/* SPDX-License-Identifier: MIT */
/* Runs the session of `krait dump`, in place of session__run(). */
#pragma once

#include "session/session.h"

/* Releases the target, waits `delay_ns`, takes each thread's stack, and stops. Returns -1 after saying what failed. */
int dump__take_stacks(struct session *session, uint64_t delay_ns);
