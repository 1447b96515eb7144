/* SPDX-License-Identifier: MIT */
/* Cuts a session into windows, and hands each to all that want it. Its thread waits for no disk and no client. */
#pragma once

#include "agent/listener.h"
#include "agent/store.h"
#include "push/push.h"
#include "session/session.h"

struct agent_options {
	uint64_t interval_ns;
	const char *host;
	struct store_options store; /* none without a path */
	union listen_address listen;
	const char *token_file;   /* NULL for the default */
	struct push_options push; /* already through push__check() */
};

struct agent;

/* Takes the directory and the port, and starts no thread. Borrows the options. Returns NULL after saying why not. */
struct agent *agent__open(const struct agent_options *options);

/* Borrows the session. Returns -1 after saying what failed. */
int agent__start(struct agent *agent, struct session *session);

/* Until the session ends, or for `duration_ns` unless that is 0. Returns -1 if the last windows were not stored. */
int agent__run(struct agent *agent, uint64_t duration_ns);

void agent__free(struct agent *agent);
