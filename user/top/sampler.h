/* SPDX-License-Identifier: MIT */
/* The thread that samples for `top` and fills its history. Symbolizing can take seconds, and keys must not wait. */
#pragma once

#include "session/session.h"
#include "top/page.h"

struct sampler_options {
	uint64_t interval_ns;
	uint64_t duration_ns; /* 0 means no limit */
	uint64_t recent_ns;   /* see history.h */
};

struct sampler;

/* The thread uses the session until sampler__free(), which leaves it stopped. */
struct sampler *sampler__start(struct session *session, const struct sampler_options *options, GError **error);
void sampler__free(struct sampler *sampler);

/* The first becomes readable at each update, and the second at a signal to stop. Poll them, but do not read them. */
int sampler__update_fd(const struct sampler *sampler);
int sampler__signal_fd(const struct sampler *sampler);

/* Fills in the status, except its notice and output. Returns whether there was an update since the last call. */
bool sampler__take_update(struct sampler *sampler, struct status *status);

/* Whether SIGINT, SIGTERM or SIGHUP has arrived. It is true at once, even while the last samples are symbolized. */
bool sampler__is_interrupted(struct sampler *sampler);

/* Returns a new profile of the span. */
struct profile *sampler__copy(struct sampler *sampler, enum span span);

/* Forgets every sample and loss so far. */
void sampler__reset(struct sampler *sampler);
