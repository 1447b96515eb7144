/* SPDX-License-Identifier: MIT */
/* Runs a session into a history on a thread of its own, since reading names can take seconds. */
#pragma once

#include "session/session.h"
#include "top/history.h"
#include "top/page.h"

struct feed_options {
	uint64_t interval_ns;
	uint64_t duration_ns; /* 0: no limit */
	uint64_t recent_ns;
};

struct feed;

/* The session is the feed's until that is freed, and stopped by then. Returns NULL after saying what failed. */
struct feed *feed__start(struct session *session, const struct feed_options *options);
void feed__free(struct feed *feed);

/* One of these two is readable when there is news, or feed__is_interrupted(). Never read them. */
int feed__fd(const struct feed *feed);
int feed__signal_fd(const struct feed *feed);

/* Returns whether anything has changed since the last call, and fills in what the feed knows of the status. */
bool feed__take_news(struct feed *feed, struct status *status);

/* By SIGINT, SIGTERM or SIGHUP. True at once, even if the last samples are still being named. */
bool feed__is_interrupted(struct feed *feed);

/* For the caller to free. */
struct profile *feed__copy(struct feed *feed, enum span span);

/* Forgets every sample and loss up to now. */
void feed__reset(struct feed *feed);
