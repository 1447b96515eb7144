/* SPDX-License-Identifier: MIT */
/*
 * The agent cuts a session into windows, which are the profiles of consecutive intervals. It passes each to the store,
 * the HTTP server and the push receivers. Those have threads of their own, so that the sampling thread never waits for
 * a disk or a network.
 */
#pragma once

#include "agent/listener.h"
#include "agent/store.h"
#include "push/push.h"
#include "session/session.h"

struct agent_options {
	uint64_t interval_ns;
	const char *host;
	struct store_options store; /* there is no store without a path */
	union listen_address listen;
	const char *token_file;   /* NULL for the default */
	struct push_options push; /* must have passed push__check() */
};

struct agent;

/* Locks the directory and binds the port, but starts no thread. Borrows the options. */
struct agent *agent__open(const struct agent_options *options, GError **error);
void agent__free(struct agent *agent);
DEFINE_AUTO_FREE(agent, agent__free)

/* Starts the threads. Borrows the session. */
bool agent__start(struct agent *agent, struct session *session, GError **error);

/* Samples until the session ends, or for `duration_ns` unless that is 0. Fails if the last windows were not stored. */
bool agent__run(struct agent *agent, uint64_t duration_ns, GError **error);
