/* SPDX-License-Identifier: MIT */
/* Reads the stacks of the threads that a sweep offers. */
#pragma once

#include "targets/discovery.h"
#include "targets/images.h"

struct sleepers {
	struct capture *capture;
	struct discovery *discovery;
	struct libraries *libraries; /* NULL without native frames */
	struct images *images;

	void *context;
	void (*on_process)(void *context, const struct process_record *record);
	/* For a thread that is running, `sample` has no frames and `codes` is NULL. */
	void (*on_stack)(void *context, const struct sample_record *sample, size_t size,
			 const struct code_cache *codes);
};

/* `pids` limits it to those processes. Without it, it takes those that the kernel has found to be in scope. */
void sleepers__read(const struct sleepers *sleepers, enum iterator_pass sweep, uint64_t now_ns, const GArray *pids);
