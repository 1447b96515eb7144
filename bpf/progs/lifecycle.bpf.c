/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Follows fork, exec and exit, so that nothing known of one process is ever applied to another. */
#include "bpf/process/process.h"
#include "bpf/process/thread.h"
#include "bpf/process/waits.h"

/* A forked process has the same mappings, so it starts with a copy of its parent's state. */
static __always_inline void inherit(struct task_struct *parent, struct task_struct *child, __u32 pid)
{
	struct process_state *process = lookup(processes, visible_pid(parent));

	if (!process) {
		/* User space may have added an earlier owner of this pid just as that exited. */
		bpf_map_delete_elem(&processes, &pid);
		return;
	}
	process = bpf_map_update_elem(&processes, &pid, process, BPF_ANY) ? NULL : lookup(processes, pid);
	if (!process) {
		count(COUNT_processes_untracked, 1);
		return;
	}
	process->mm = (__u64)BPF_CORE_READ(child, mm);
	process->parent_image = process->image ?: process->parent_image;
	process->image = 0;
	process->pending_ticks = 0;
	process->wakeups_until_ns = 0;
	/* A child of vfork() shares its parent's memory and is about to exec, so it needs no uprobes. */
	if (settings.tracing && process->status == PYTHON_SUPPORTED && child->mm != parent->mm &&
	    current_is_in_cgroup_scope())
		ring__send_header(BPF_RB_FORCE_WAKEUP, .type = RECORD_FORK, .pid = pid, .tid = pid);
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	struct task_struct *child = (struct task_struct *)arguments[1];
	__u64 began = bpf_ktime_get_ns();
	__u32 pid = child->pid == child->tgid || settings.mode != MODE_CPU ? visible_pid(child) : 0;

	if (pid && child->pid == child->tgid)
		inherit((struct task_struct *)arguments[0], child, pid);
	/* The new thread's state is allocated here, because that is not safe during its first context switch. */
	if (pid && settings.mode != MODE_CPU && (settings.scope != SCOPE_TREE || lookup(processes, pid))) {
		waiter__create(child);
		thread__of(child);
	}
	count(COUNT_bpf_ns, bpf_ktime_get_ns() - began);
	return 0;
}

/* Whether the current process's ticks and CPU time count. */
static __always_inline bool is_counted(const struct process_state *process)
{
	return process->counted_since_ns && current_is_in_cgroup_scope();
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 began = bpf_ktime_get_ns();
	__u32 pid = visible_pid(task);
	struct process_state *process = lookup(processes, pid);

	/* The second argument is the thread's old id. It differs if a thread other than the main one called exec. */
	if (process && settings.tracing && (int)arguments[1] != task->pid)
		ring__send_header(BPF_RB_FORCE_WAKEUP, .type = RECORD_THREAD_EXEC, .pid = pid, .tid = pid);
	if (process && is_counted(process)) {
		thread__count_cpu(thread__of(task), task, process->counted_since_ns);
		count(COUNT_cpu_transitions, 1);
	}
	/* This applies to a process that has left the cgroup too, since it may come back. */
	if (process)
		process__end(process, pid);
	process = process__current(task, pid);
	if (process) {
		struct mapping *mapping = lookup(mappings, CONTEXT_TRACEPOINT);

		/* No library is mapped yet, so only the executable can be an interpreter. */
		process->mm = (__u64)BPF_CORE_READ(task, mm);
		if (process__try_address(process, mapping, pid, task->mm->start_code, false) == PYTHON_SUPPORTED &&
		    settings.tracing)
			process__announce(process, pid);
	}
	count(COUNT_bpf_ns, bpf_ktime_get_ns() - began);
	return 0;
}

/* Ticks still come while the kernel tears a process down, so a sampled image lasts until its main thread is freed. */
static __always_inline void end_process(struct task_struct *task, struct process_state *process, __u32 pid)
{
	bool is_kept = is_counted(process) && bpf_task_storage_get(&exited_processes, task->group_leader, process,
								   BPF_LOCAL_STORAGE_GET_F_CREATE);
	__u64 image = process->image;

	/* The entry goes before the record is sent, or a tick in between would take it for a new process. */
	bpf_map_delete_elem(&processes, &pid);
	/* Tracing needs to know now that the pid is gone, even if the image stays. */
	if (image && (!is_kept || settings.tracing))
		ring__send_header(BPF_RB_NO_WAKEUP, .type = RECORD_PROCESS_END, .pid = pid,
				  .image = is_kept ? 0 : image);
}

SEC("tp_btf/sched_process_exit")
int on_exit(UNUSED __u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 began = bpf_ktime_get_ns();
	__u32 pid = visible_pid(task);
	struct process_state *process = process__of_exiting(task, pid);
	struct thread_state *thread = process && is_counted(process) ? thread__of(task) : NULL;
	struct waiter *waiter = settings.mode != MODE_CPU ? waiter__find(task) : NULL;

	if (process && thread) {
		thread__count_cpu(thread, task, process->counted_since_ns);
		/* This is for the thread's last switch, which is still to come. */
		count(COUNT_cpu_switches, 1);
		thread->exited_tid = visible_tid(task);
		thread->exited_pid = pid;
	}
	if (waiter && waiter->header.tid)
		ring__send_header(BPF_RB_NO_WAKEUP, .type = RECORD_THREAD_END, .pid = waiter->header.pid,
				  .tid = waiter->header.tid, .image = waiter->header.image);
	if (process && !task->signal->live.counter)
		end_process(task, process, pid);
	count(COUNT_bpf_ns, bpf_ktime_get_ns() - began);
	return 0;
}

/* This event comes some milliseconds after the task has been reaped. By then its pid may be another process's. */
SEC("tp_btf/sched_process_free")
int on_free(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct process_state *process = bpf_task_storage_get(&exited_processes, task, NULL, 0);

	thread__count_cpu_after_exit(task);
	if (process && process->image)
		ring__send_header(BPF_RB_NO_WAKEUP, .type = RECORD_PROCESS_END, .image = process->image);
	return 0;
}
