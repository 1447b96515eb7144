/* SPDX-License-Identifier: MIT */
/* The directory of windows, a stored format that docs/agent.md describes. Not thread-safe, and blocks on the disk. */
#pragma once

#include "agent/window.h"
#include "util/error.h"

struct store_options {
	const char *path;
	uint64_t keep_ns;
	uint64_t max_bytes;
};

struct store;

/* Locks the directory, and creates it if necessary. Copies the options. */
struct store *store__open(const struct store_options *options, GError **error);
void store__close(struct store *store);
const char *store__path(const struct store *store);

/* Deletes the windows that are too old or that leave no room, and writes this one. Sets errno on failure. */
bool store__put(struct store *store, const struct window *window);
