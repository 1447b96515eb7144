/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Time off a CPU. Every wait is timed, from the switch that takes a thread off its CPU to the one that brings it back.
 *
 * Only the running task's memory can be read, so a wait's stack is taken at one of its two ends. While a CPU has few
 * waits, each gets a stack as the thread leaves. When it has many, the stack is deferred until the thread is back, and
 * still in the same frames. By then the wait's length is known, and wait_sampling.h decides whether it is worth a
 * stack.
 */
#pragma once

#include "bpf/task/scope.h"

/* A stretch of a thread's brief waits, laid end to end. See wait_sampling.h. */
struct stratum {
	__u32 length_ns;
	__u32 left_ns;
	__u32 point_ns; /* the wait that takes `left_ns` down to this stands for the whole stratum */
};

struct waiter {
	struct record_header header; /* its pid is 0 until the thread has waited */
	__u64 since_ns;              /* 0 unless it is waiting */
	__u64 runtime_ns;            /* the CPU time that it had used when it left */
	__u32 site;                  /* NO_SITE until the wait has a stack, or has been offered to user space for one */
	__u32 activity;
	__u32 is_python;
	__u32 is_deferred;
	struct stratum stratum;
	struct wait_record
		due; /* if it has a weight: a wait that has just ended, and whose stack is still to be taken */
};

/* Apart from `threads`, so that the mode cpu does not pay for it. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct waiter);
} waiters SEC(".maps") __weak;

/* Not from the scheduler's own tracepoint: on older kernels allocating can wake a task, whose lock is held there. */
static __always_inline struct waiter *waiter__create(struct task_struct *task)
{
	return settings.mode == MODE_CPU ? NULL
					 : bpf_task_storage_get(&waiters, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline struct waiter *waiter__find(struct task_struct *task)
{
	return bpf_task_storage_get(&waiters, task, NULL, 0);
}

static __always_inline enum activity activity_of(const struct task_struct *task, __u32 state)
{
	/* The freezer of cgroup v2 has no state of its own. */
	if (state & TASK_INTERRUPTIBLE && task->jobctl & JOBCTL_TRAP_FREEZE)
		return ACTIVITY_STOPPED;
	return state & (TASK_STOPPED_OR_TRACED | TASK_FROZEN) ? ACTIVITY_STOPPED
	       : state & TASK_UNINTERRUPTIBLE                 ? ACTIVITY_UNINTERRUPTIBLE
	       : state & TASK_INTERRUPTIBLE                   ? ACTIVITY_SLEEPING
							      : ACTIVITY_RUNNABLE;
}

/* The record of the time from `since_ns` to `now`, which stands for itself alone. */
static __always_inline struct wait_record waiter__record(const struct waiter *waiter, __u64 since_ns, __u64 now)
{
	__u64 ns = now - at_most(since_ns, now);

	return (struct wait_record){.header = waiter->header,
				    .since_ns = since_ns,
				    .duration_ns = ns,
				    .weight_ns = ns,
				    .site = waiter->site};
}

static __always_inline void wait_record__send(struct wait_record *record)
{
	if (record->weight_ns && bpf_ringbuf_output(&ring, record, sizeof(*record), wakeup_if_filling()))
		count(COUNT_wait_ns_lost, record->weight_ns);
}

/* Reports the time from `since_ns` to `now` under the stack that the wait has, or as lost. */
static __always_inline void waiter__report(struct waiter *waiter, __u64 since_ns, __u64 now, bool goes_on)
{
	struct wait_record record = waiter__record(waiter, since_ns, now);

	record.goes_on = goes_on;
	/* A sleeper's process may not be Python, which only user space knows. */
	if (record.site != SITE_OF_ITERATOR) {
		if (!waiter->is_python)
			return;
		count(COUNT_wait_ns, record.duration_ns);
	}
	wait_record__send(&record);
}
