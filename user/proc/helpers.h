/* SPDX-License-Identifier: MIT */
/*
 * Helper processes, which make every system call that a target's file system could keep from returning. A thread
 * would not do: one that waits for a FUSE server cannot be killed, and would keep krait from exiting.
 *
 * Each thread has one helper, and waits for it. If that sleeps for too long it is left behind, and replaced.
 */
#pragma once

#include <stddef.h>

#include "proc/hangs.h"

#define HELPER_FDS 2

struct helper_call {
	struct dependency on;
	const void *request;
	size_t request_size;
	int fds[HELPER_FDS]; /* the job gets copies, which it must not close */
	unsigned fd_count;
	bool reads_memory; /* with process_vm_readv() */
	bool returns_fd;   /* a result that is not negative is a descriptor, which becomes the caller's */

	/*
	 * A limit on the job's CPU time, below one second, or 0 for none. Such a job fails if its helper is killed at
	 * the limit, or if there is no helper. If it ends in time, this is replaced by the time that it used.
	 */
	uint64_t cpu_ns;

	/* The job may set these. It allocates the reply with g_malloc(), and the caller frees it. */
	void *reply;
	size_t reply_size;
};

/* It runs in a copy of krait as that was at helpers__start(), so all that it needs must be in the call. */
typedef int helper_job(struct helper_call *call);

/*
 * Call it before the first thread and before BPF is loaded, so that a stuck helper holds on to nothing. Says why it
 * fails. Without it, and within a job, jobs are plain function calls.
 */
int helpers__start(void);

/* Returns the job's result, -ETIMEDOUT if what it depends on hangs, or another negative errno. */
int helpers__run(helper_job *job, struct helper_call *call);

/* The CPU time that helpers have used for their jobs. */
uint64_t helpers__cpu_ns(void);
