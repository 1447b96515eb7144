/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What is remembered of a thread from one tick to the next. The kernel frees it with the task. */
#pragma once

#include "python_walk.h"

struct thread_state {
	__u64 runtime_ns; /* how much of the thread's CPU time is counted; 0 before any */
	struct thread_memo memo;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_state);
} threads SEC(".maps") __weak;

/*
 * Counts the CPU time that the scheduler has charged to the task since the last call: the figure that the samples
 * should add up to. Of a task that is older than the recording and has not been seen, `assumed_ns` is counted.
 */
static __always_inline void thread__count_cpu(struct thread_state *thread, struct task_struct *task, __u64 assumed_ns)
{
	__u64 runtime = task->se.sum_exec_runtime;

	if (thread && thread->runtime_ns)
		count(COUNT_cpu_used_ns, runtime - thread->runtime_ns);
	else
		count(COUNT_cpu_used_ns, task->start_time >= start_ns ? runtime : assumed_ns);
	if (thread)
		thread->runtime_ns = runtime;
}
