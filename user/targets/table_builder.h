/* SPDX-License-Identifier: MIT */
/* Makes unwind tables and puts them into the kernel, in a thread of its own so that a large one holds nothing up. */
#pragma once

#include <glib.h>

#include "source/bpf/capture.h"

struct table_builder;

/*
 * One file's request. It is the caller's, and must stay in place, with its file open, until it is withdrawn or the
 * builder is freed.
 */
struct table_job {
	uint32_t file;
	int fd;
	bool is_queued;
	GArray *pages; /* the numbers of those in the kernel; the caller frees it */
	/* The outcome so far. It is final after table_builder__free(). */
	_Atomic bool is_damaged;
	_Atomic bool did_not_fit;
	_Atomic uint64_t bytes;
};

struct table_builder *table_builder__new(struct capture *capture);

/* Drops the jobs that have not begun, and waits for the one that has. */
void table_builder__free(struct table_builder *builder);

/* Queues the job, unless it was. An urgent one goes, or moves, to the front. */
void table_builder__request(struct table_builder *builder, struct table_job *job, bool is_urgent);

/* Takes the job out of the queue and its table out of the kernel. Returns false if it is being worked on. */
bool table_builder__withdraw(struct table_builder *builder, struct table_job *job);

/* Waits until all jobs are done, but no longer than this. */
void table_builder__wait(struct table_builder *builder, uint64_t limit_ns);
