/* SPDX-License-Identifier: MIT */
/* One recording: from loading the programs to the last sample. */
#pragma once

#include "profile/profile.h"
#include "session/cpu_balance.h"
#include "session/recorder.h"
#include "session/target.h"

#define NO_DEADLINE UINT64_MAX

struct session_options {
	unsigned rate_hz;
	bool allow_unsafe_kernel;
	bool keep_timeline;
	bool show_progress;
	bool writes_files; /* by name, once it has begun */
	struct recorder_options recorder;
};

struct session {
	struct target *target; /* borrowed */
	struct session_options options;
	struct profile *profile; /* complete once the session is stopped */
	struct capture *capture;
	struct recorder *recorder;
	struct counters counters; /* as of the last cut or the stop */
	int signal;               /* that ended the recording, or 0 */
	bool signal_was_from_terminal;

	int signals;
	struct cpu_balance balance;
	uint64_t began_ns; /* these three by the monotonic clock */
	uint64_t profile_began_ns;
	uint64_t maintained_ns;
	uint64_t cpu_before_ns;
};

/*
 * Begins to record. SIGINT, SIGTERM and SIGHUP are blocked for good, so that none cuts the writing of a profile short;
 * and capabilities that only loading needs are given up. For both reasons, start threads only after this. A command
 * waits for target__release(). Returns NULL after saying what failed.
 */
struct session *session__open(struct target *target, const struct session_options *options);

enum session_event {
	SESSION_TIME_UP,
	SESSION_WOKEN,
	SESSION_ENDED, /* by one of those signals, or the target's end */
};

/* Handles records until a time by the monotonic clock, or until `wake_fd` is readable. That may be -1. */
enum session_event session__wait(struct session *session, uint64_t deadline_ns, int wake_fd);

/* Returns the profile since the last cut, for the caller to free, and goes on with a new one. No sample is in both. */
struct profile *session__cut(struct session *session);

void session__stop(struct session *session);

/* Releases the target, waits for the end or for `duration_ns` unless that is 0, and stops. Returns -1 if it failed. */
int session__run(struct session *session, uint64_t duration_ns);

/* Ends a launched command that is still running, and returns the status to pass on. */
int session__finish_target(const struct session *session);

void session__free(struct session *session);

/* What the profiles of a mode are of. */
enum sample_type session__sample_type_of(enum mode mode);
