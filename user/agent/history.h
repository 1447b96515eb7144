/* SPDX-License-Identifier: MIT */
/* The windows that the page can show: those in the directory, or without one the latest, kept in memory. */
#pragma once

#include <stdbool.h>

#include "agent/window.h"
#include "import/archive.h"

#define MAX_RECENT_WINDOWS 8640
#define MAX_RECENT_BYTES (32 << 20)

/* Of a merged profile. */
#define MAX_HISTORY_NODES 1000000

struct history;

/* Borrows the path, which may be NULL. */
struct history *history__new(const char *path);
void history__free(struct history *history);

/* Does nothing if there is a directory. Never waits for a reader. */
void history__add(struct history *history, struct window *window);

/* The windows with since_ms <= start < until_ms, where the start is rounded down to a millisecond since 1970. */
struct history_query {
	uint64_t since_ms;
	uint64_t until_ms;
	const char *service; /* NULL for all */
	enum sample_type sample_type;
	bool (*is_abandoned)(void *context);
	void *context;
};

/* The rest is for one other thread at a time. */

/* Without labels. Damaged files and those of another measure are left out. Returns NULL with `error` set. */
struct profile *history__merge(struct history *history, const struct history_query *query, GError **error);

/* `window` is NULL for a file that cannot be read. */
typedef void history_visitor(void *context, const struct archive_window *window);

/* Tells of all services of each window, oldest first. A sound one is read once. Returns false with `error` set. */
bool history__visit(struct history *history, const struct history_query *query, history_visitor *visit, void *context,
		    GError **error);
