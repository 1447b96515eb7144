/* SPDX-License-Identifier: MIT */
/*
 * The directory of windows, as docs/agent.md describes it. Its functions wait for the disk, and are for one thread at
 * a time.
 */
#pragma once

#include "agent/stats.h"
#include "agent/window.h"

struct store_options {
	const char *path;
	uint64_t keep_ns;
	uint64_t max_bytes;
};

struct store;

/* Borrows `stats`. Returns NULL after saying what is wrong. */
struct store *store__open(const struct store_options *options, struct agent_stats *stats);
void store__close(struct store *store);

/* Deletes the windows that are too old or leave no room, and adds this one. Returns 0 or a negative errno. */
int store__put(struct store *store, const struct window *window);
