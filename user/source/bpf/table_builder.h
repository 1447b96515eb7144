/* SPDX-License-Identifier: MIT */
/* Builds unwind tables and uploads them to the kernel, in a thread of its own so that a large one delays no sample. */
#pragma once

#include "targets/libraries.h"

/* All zero is a builder whose thread has not started. That happens at the first request. */
struct table_builder {
	GThreadPool *pool;
	GMutex lock;
	GCond done;
	_Atomic unsigned pending;
};

/* The request for one file's table. The caller owns it, and keeps it until its table is removed or the builder stops.
 */
struct table_job {
	int map_fd;
	uint32_t id;
	struct library *library;
	GArray *pages; /* the numbers of those that are in the kernel, as uint32_t */
	bool is_requested;
	_Atomic bool is_done;
	_Atomic bool did_not_fit;
	_Atomic uint64_t bytes;
};

/* Queues the job, unless it has been before. An urgent one goes, or moves, to the front. */
void table_builder__request(struct table_builder *builder, struct table_job *job, bool is_urgent);

/* Takes the job's table out of the kernel. Returns false if it is yet to be built. */
bool table_builder__remove(struct table_job *job);

/* Waits until all jobs are done, but no longer than this. */
void table_builder__wait(struct table_builder *builder, uint64_t limit_ns);

/* Drops the jobs that have not begun, and waits for the one that has. */
void table_builder__stop(struct table_builder *builder);
