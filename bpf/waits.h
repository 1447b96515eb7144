/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Time off a CPU. A thread's stack is taken as it leaves, since only the running task's memory can be read, and the
 * time is reported when it is back. Every wait is timed. When there are many, only one in `stride` gets a stack and
 * counts for that many. Taking a stack changes how long that very wait lasts, so the estimates are steered toward the
 * exact total.
 *
 * A rare long wait would make that estimate wild, so only a wait's first stretch is treated so. The rest is reported
 * exactly, under the last stack that was taken at the same site: the same system call at the same depth, from the same
 * few Python frames.
 */
#pragma once

#include "scope.h"

/* What a site's estimates are off by is made up for over about this many stacks. */
#define SETTLING_STACKS 8

/* Taking a stack changes only waits this brief. What longer ones are off by is chance, and stays with their site. */
#define BRIEF_WAIT_NS 100000

struct wait_site {
	__u32 signature; /* 0 until it has a stack */
	__u32 mean_ns;
	__s64 owed_ns; /* the exact time of its first stretches, less their estimates */
};

struct waiter {
	struct record_header header; /* its pid is 0 until the thread has waited */
	__u64 since_ns;              /* 0 unless it is waiting */
	__u64 stretch_ns;            /* what is left of that */
	__u64 runtime_ns;            /* the CPU time that it had used when it left */
	__s64 owed_ns;               /* as a site's, for waits without one; the next new site takes it over */
	__u32 multiplier;            /* of the time in that stretch: 0 if the stack was not taken */
	__u32 overlap_ns;            /* of taking the stack, which may or may not have made the wait longer */
	__u32 site;
	__u32 has_own_stack; /* or has been offered to user space for one */
	__u32 is_python;
	__u32 next_site;
	struct wait_site sites[WAIT_SITES];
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

static __always_inline struct wait_site *site_at(struct waiter *waiter, __u32 number)
{
	return &waiter->sites[at_most(number, WAIT_SITES - 1)];
}

/*
 * Returns what `ns` of the wait's first stretch count for. The correction is in proportion to them, so that the stacks
 * of one site keep their shares.
 */
static __always_inline __u64 waiter__estimate(struct waiter *waiter, __u64 ns)
{
	struct wait_site *site = site_at(waiter, waiter->site);
	bool is_known = waiter->site < WAIT_SITES && site->mean_ns;
	__u64 usual_ns = is_known ? at_most(site->mean_ns, waiter->stretch_ns) : ns;
	__s64 *owed_ns = waiter->site < WAIT_SITES ? &site->owed_ns : &waiter->owed_ns;
	__u64 estimate_ns = ns * waiter->multiplier;

	if (waiter->multiplier == 1 || !usual_ns || (!is_known && ns > BRIEF_WAIT_NS))
		return estimate_ns;
	if (estimate_ns) {
		/* BPF has no signed division before Linux 6.6. */
		bool is_ahead = *owed_ns < 0;
		__u64 part_ns =
			at_most((is_ahead ? -*owed_ns : *owed_ns) * ns / (SETTLING_STACKS * usual_ns), estimate_ns);

		estimate_ns = is_ahead ? estimate_ns - part_ns : estimate_ns + part_ns;
	}
	*owed_ns += (__s64)(ns - estimate_ns);
	return estimate_ns;
}

/* Reports the time from `since_ns` to `now`. */
static __always_inline void waiter__report(struct waiter *waiter, __u64 since_ns, __u64 now, bool goes_on)
{
	struct wait_record record = {
		.header = waiter->header, .since_ns = since_ns, .site = waiter->site, .goes_on = goes_on};
	__u64 first_ns;

	record.duration_ns = now - at_most(since_ns, now);
	first_ns = at_most(record.duration_ns, waiter->stretch_ns);
	record.weight_ns = waiter__estimate(waiter, first_ns) + record.duration_ns - first_ns;
	waiter->stretch_ns -= first_ns;
	/* A sleeper's process may not be Python, which only user space knows. */
	if (record.site != SITE_OF_SLEEPER) {
		if (!waiter->is_python)
			return;
		count(COUNT_wait_ns, record.duration_ns);
	}
	if (record.weight_ns && bpf_ringbuf_output(&ring, &record, sizeof(record), wakeup_if_filling()))
		count(COUNT_wait_ns_lost, record.weight_ns);
}
