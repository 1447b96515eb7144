/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The CPU time that the scheduler charged to Python processes, which the samples should add up to. It must not depend
 * on the ticks, so every thread is also looked at when the recording starts, when it stops, and when the thread is
 * gone.
 */
#include "process.h"
#include "thread.h"
#include "waits.h"

SEC("iter/task")
int cpu_at_start(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct thread_state *thread;
	__u32 pid = task ? visible_pid(task) : 0;

	if (!task || !pid || (settings.scope == SCOPE_TREE && !bpf_map_lookup_elem(&processes, &pid)))
		return 0;
	waiter__create(task);
	thread = thread__of(task);
	if (thread)
		thread->runtime_ns = task->se.sum_exec_runtime;
	return 0;
}

/* At its exit event, a task's last few milliseconds have not been charged yet. */
static __always_inline void count_if_exited(struct task_struct *task)
{
	struct thread_state *thread = bpf_task_storage_get(&threads, task, NULL, 0);

	if (thread && thread->exited_as_python)
		thread__count_cpu(thread, task);
}

SEC("tp_btf/sched_process_free")
int on_free(__u64 *arguments)
{
	count_if_exited((struct task_struct *)arguments[0]);
	return 0;
}

SEC("iter/task")
int cpu_at_stop(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	__u32 pid = task ? visible_pid(task) : 0;
	struct process_state *process = bpf_map_lookup_elem(&processes, &pid);

	if (!task || !pid)
		return 0;
	if (process && process->verdict == VERDICT_PYTHON)
		thread__count_cpu(thread__of(task), task);
	else
		count_if_exited(task);
	return 0;
}
