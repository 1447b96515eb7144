/* SPDX-License-Identifier: MIT */
/*
 * The Python processes that are being sampled. An image is one process running one interpreter: after a fork or an
 * exec there is a new one, so nothing carries over.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "proc/service.h"
#include "python/code_cache.h"
#include "records.h"
#include "targets/known_threads.h"

struct image {
	uint64_t id;
	pid_t pid;
	char *label;            /* as "python3.13 app.py" */
	struct service service; /* as much of it as was asked for */
	struct code_origin origin;
	GQueue codes;
	struct known_threads *threads;
	bool seemed_gone;
};

enum service_detail {
	SERVICE_NOTHING,
	SERVICE_CGROUP, /* what the cgroup tells */
	SERVICE_ALL,
};

struct images;

/* Borrows the cache, and drops from it the codes of each image that ends. */
struct images *images__new(struct code_cache *codes, enum service_detail detail);
void images__free(struct images *images);

const struct image *images__begin(struct images *images, const struct process_record *record,
				  const struct interpreter *interpreter);
void images__end(struct images *images, uint64_t id);

/* Returns NULL if it has ended. */
struct image *images__find(const struct images *images, uint64_t id);

/* Returns an array of pid_t. */
GArray *images__pids(const struct images *images);

/* Ends the images whose last record was lost to a full ring. Call it now and then, with the ring drained. */
void images__sweep(struct images *images);
