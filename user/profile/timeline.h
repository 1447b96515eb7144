/* SPDX-License-Identifier: MIT */
/* When each sample or traced call of a profile happened, and on which thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_SPANS (4u << 20)

/* Its text is sanitized. */
struct timeline_thread {
	uint32_t pid;
	uint32_t tid;
	char *process; /* as "python3.13 app.py" */
	char *name;
};

/* A sample lasts from one tick to the next. The span of a traced call contains those of its callees. */
struct span {
	uint64_t start_ns; /* since the profile's start */
	uint64_t duration_ns;
	uint32_t node;
	uint32_t thread;
};

struct timeline {
	GArray *threads;
	GArray *spans;    /* in no particular order */
	uint64_t dropped; /* spans that are in the profile's totals, but not here */
	GHashTable *by_key;
};

struct timeline *timeline__new(void);
void timeline__free(struct timeline *timeline);

/* `key` tells threads apart, also across the reuse of a tid. Returns false if the thread has yet to be added. */
bool timeline__find_thread(const struct timeline *timeline, uint64_t key, uint32_t *index);

/* Copies the text, and returns the thread's index. */
uint32_t timeline__add_thread(struct timeline *timeline, uint64_t key, const struct timeline_thread *thread);

/* Returns false, and counts the span as dropped, if the timeline has MAX_SPANS already. */
bool timeline__add(struct timeline *timeline, const struct span *span);

/*
 * Calls in different greenlets of one thread overlap without nesting, which no viewer can draw. This moves them to
 * extra threads, called lanes. `call_trees` has for each span the id of its outermost call; ids must grow with time.
 */
void timeline__separate_lanes(struct timeline *timeline, const uint64_t *call_trees);
