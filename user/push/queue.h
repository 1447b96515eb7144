/* SPDX-License-Identifier: MIT */
/*
 * Windows that wait for one receiver, oldest first: as files, or in memory where there is no directory or no room in
 * it. The files are a stored format, which docs/push.md describes. For one thread.
 */
#pragma once

#include "profile/profile.h"

/* How far the sending of a window has come. */
struct progress {
	uint64_t samples_left;
	uint32_t shares_done;
	uint32_t requests_done;
};

struct entry {
	uint64_t sequence;
	struct progress progress;
	uint64_t size;
	unsigned refusals; /* for the queue's user */
	char *file;        /* or else: */
	GBytes *content;
};

/* Read it freely; change it only through these functions. */
struct queue {
	GQueue entries;
	uint64_t samples;
	uint64_t bytes;
	uint64_t next_sequence;
	char *parent; /* NULL if the queue is in memory alone */
	char *name;
	int directory; /* negative while it cannot be made */
};

/* Takes over what an earlier run left in `parent`/`name`. `parent` may be NULL. Returns NULL after saying why not. */
struct queue *queue__open(const char *parent, const char *name);

/* Leaves the files. */
void queue__free(struct queue *queue);

/* Always adds. Returns a negative errno if that had to be in memory although there is a directory. */
int queue__add(struct queue *queue, const struct profile *window);

/* Returns NULL with `error` set unless the window is sound, and fits the entry's progress. */
struct profile *queue__read(const struct queue *queue, const struct entry *entry, GError **error);

/* Whether another attempt may succeed: the file was not read, as opposed to being damaged or gone. */
bool queue__error_may_pass(const GError *error);

void queue__note_progress(struct queue *queue, struct entry *entry, const struct progress *progress);
void queue__remove(struct queue *queue, struct entry *entry);

/* Tries again to write what is in memory. */
void queue__save(struct queue *queue);
