/* SPDX-License-Identifier: MIT */
/*
 * The open requests for /debug/pprof/profile, each for a profile of the next seconds. The sampling thread cuts the
 * session into slices wherever a request begins or ends, and adds each slice to every open request.
 */
#pragma once

#include "profile/profile.h"

#define MAX_PROFILE_REQUESTS 8

struct profile_request {
	uint64_t duration_ns;
	const char *service;                 /* NULL for all */
	bool (*is_abandoned)(void *context); /* called once a second */
	void *context;

	/* Leave these zero. */
	struct profile *profile;
	uint64_t end_ns; /* 0 until its first slice begins */
	bool is_done;
};

struct profile_requests {
	int wake;    /* an eventfd; when it is readable, the sampling thread should cut a slice */
	GMutex lock; /* guards the members below */
	GCond done;
	GQueue open;
	bool has_ended;
};

/* Sets errno on failure. Clear it after a failure too. */
bool profile_requests__init(struct profile_requests *requests);
void profile_requests__clear(struct profile_requests *requests);

/*
 * Blocks a connection's thread until the profile is complete, or the agent stops and it is cut short. Returns NULL with
 * errno set to EBUSY if too many requests are open, or else to ECANCELED.
 */
struct profile *profile_requests__wait(struct profile_requests *requests, struct profile_request request);

/* The time on CLOCK_MONOTONIC at which the sampling thread should cut next, or UINT64_MAX. */
uint64_t profile_requests__deadline(struct profile_requests *requests);

/* The slice ended at `cut_ns`, where new requests begin. The last slice completes every request. */
void profile_requests__add_slice(struct profile_requests *requests, const struct profile *slice, uint64_t cut_ns,
				 bool is_last);
