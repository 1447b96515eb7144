/* SPDX-License-Identifier: MIT */
/* One recording: from loading the programs to the last sample. */
#pragma once

#include "profile/profile.h"
#include "recording/recorder.h"
#include "recording/target.h"

struct session_options {
	unsigned rate_hz;
	uint64_t duration_ns; /* 0: until interrupted, or the target's end */
	bool allow_unsafe_kernel;
	struct recorder_options recorder;
};

struct session {
	struct target *target; /* borrowed */
	struct profile *profile;
	struct capture *capture;
	struct recorder *recorder;
	struct counters counters; /* final once session__run() has returned */
	int signal;               /* that ended the recording, or 0 */
	bool signal_was_from_terminal;
};

/*
 * Samples until the duration is over, the target has ended, or SIGINT, SIGTERM or SIGHUP comes. Those signals stay
 * blocked afterwards, so that none cuts the writing of the profile short. Returns NULL after saying what failed.
 */
struct session *session__run(struct target *target, const struct session_options *options);

/* Ends a launched command that is still running, and returns the status to pass on. */
int session__finish_target(const struct session *session);

void session__free(struct session *session);
