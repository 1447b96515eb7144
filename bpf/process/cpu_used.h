/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The CPU time that the scheduler charged to Python processes, which the ticks should add up to.
 *
 * A process's time and its ticks are counted over the same span: from the moment at which it is known to be Python,
 * until it executes another program or its last thread is gone. So that the time does not depend on the ticks, threads
 * are also looked at when the recording starts and stops, and when they execute or exit.
 */
#pragma once

#include "bpf/process/process.h"
#include "bpf/process/thread.h"

/* The clocks start and stop one CPU at a time, which can take tens of milliseconds. This covers all of them at once. */
extern __u32 is_counting;

/* Begins to count the current process, unless that has begun. */
int cpu_used__begin(struct process_state *process);

/*
 * Counts what the scheduler has charged to the task since the last call. `since_ns` is its process's
 * `counted_since_ns`. Returns false if it is not known what the thread had used by then; it is counted from now on.
 */
static __always_inline bool cpu_used__count(struct thread_state *thread, struct task_struct *task, __u64 since_ns)
{
	__u64 runtime = task->se.sum_exec_runtime, switches = task->nvcsw + task->nivcsw;
	__u64 runtime_before, switches_before;
	bool is_known;

	if (!thread)
		return false;
	is_known = thread->counted_since_ns == since_ns || task->start_time >= since_ns;
	thread->counted_since_ns = since_ns;
	/* Atomic because user space can have every thread counted while ticks go on. */
	runtime_before = __sync_lock_test_and_set(&thread->runtime_ns, runtime);
	switches_before = __sync_lock_test_and_set(&thread->switches, switches);
	if (!is_counting && !stopped_ns)
		return is_known;
	if (is_known) {
		count(COUNT_cpu_used_ns, runtime - runtime_before);
		count(COUNT_cpu_switches, switches - switches_before);
	} else {
		count(COUNT_cpu_transitions, 1);
	}
	return is_known;
}

/* For a task that is past its exit event, and so may have neither a pid nor an entry in `processes`. */
static __always_inline void cpu_used__count_exited(struct task_struct *task)
{
	struct thread_state *thread = bpf_task_storage_get(&threads, task, NULL, 0);

	if (thread && thread->exited.pid)
		cpu_used__count(thread, task, thread->counted_since_ns);
}
