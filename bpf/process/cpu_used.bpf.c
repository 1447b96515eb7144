/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#include "bpf/process/cpu_used.h"

#include "bpf/process/waits.h"

/* Earlier than any thread's start. */
#define SINCE_EVER 1

__u32 is_counting = false;

__noinline int cpu_used__begin(struct process_state *process)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 now = bpf_ktime_get_ns(), missed;

	if (!process || __sync_val_compare_and_swap(&process->counted_since_ns, 0, now))
		return 0;
	cpu_used__count(thread__of(task), task, now);
	/* Only these ticks tell what the process used while its files were being examined. */
	missed = __sync_lock_test_and_set(&process->pending_ticks, 0);
	count(COUNT_ticks_on_targets, missed);
	count(COUNT_lost_unrecognised, missed);
	count(COUNT_cpu_used_ns, missed * settings.period_ns);
	return 0;
}

SEC("iter/task")
int cpu_at_start(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	__u32 pid = task ? visible_pid(task) : 0;
	struct process_state *process = bpf_map_lookup_elem(&processes, &pid);

	if (!task || !pid || (settings.scope == SCOPE_TREE && !process))
		return 0;
	waiter__create(task);
	cpu_used__count(thread__of(task), task, process ? process->counted_since_ns : 0);
	return 0;
}

/* Never attached. User space runs it before the start, with the pid of each process that it has found to be Python. */
SEC("raw_tp")
int count_from_start(struct bpf_raw_tracepoint_args *context)
{
	struct process_state *process = process__enter(context->args[0]);

	if (process)
		process->counted_since_ns = SINCE_EVER;
	return 0;
}

SEC("iter/task")
int cpu_so_far(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	__u32 pid = task ? visible_pid(task) : 0;
	struct process_state *process = bpf_map_lookup_elem(&processes, &pid);

	if (!task || !pid)
		return 0;
	if (task->flags & PF_EXITING)
		cpu_used__count_exited(task);
	else if (process && process->counted_since_ns)
		cpu_used__count(thread__of(task), task, process->counted_since_ns);
	return 0;
}
