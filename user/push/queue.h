/* SPDX-License-Identifier: MIT */
/*
 * The windows that wait for one receiver, oldest first. Each is a gzipped pprof file, or is in memory if there is no
 * directory or no room on the disk. The files are a stored format, which docs/push.md describes. Not thread-safe.
 */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

/* How much of a window has been sent or given up. */
struct queue_progress {
	uint64_t samples_left; /* the sum of the values that remain */
	uint32_t stacks_done;  /* an index into the window's `samples` */
	uint32_t requests_done;
};

struct queue_entry {
	uint64_t sequence;
	struct queue_progress progress;
	uint64_t size;
	unsigned deferrals; /* retryable errors so far; delivery.c counts them */
	char *file;         /* NULL while the window is in `content` */
	GBytes *content;
};

/* Read it freely, and change it only through these functions. */
struct queue {
	GQueue entries;
	uint64_t samples;
	uint64_t bytes;
	uint64_t next_sequence;
	char *parent; /* NULL if the queue is only in memory */
	const char *name;
	int directory; /* -1 while it cannot be created */
};

/* Recovers the files that an earlier run left in `parent`/`name`. Borrows `name`. Close it after a failure too. */
bool queue__open(struct queue *queue, const char *parent, const char *name, GError **error);
void queue__close(struct queue *queue);

/* Adding puts a window in memory. Saving moves it to the directory if there is one, and sets errno on failure. */
struct queue_entry *queue__add(struct queue *queue, const struct profile *window);
bool queue__save(struct queue *queue, struct queue_entry *entry);

/* Returns the entry's content, or NULL with errno set. */
GBytes *queue__read(const struct queue *queue, const struct queue_entry *entry);

/* Fills the new profile `window`. Fails if the content is damaged, or does not match the entry's progress. */
bool queue__parse(const struct queue_entry *entry, GBytes *content, struct profile *window, GError **error);

void queue__note_progress(struct queue *queue, struct queue_entry *entry, const struct queue_progress *progress);
void queue__remove(struct queue *queue, struct queue_entry *entry);
