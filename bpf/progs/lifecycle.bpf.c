/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Follows fork, exec and exit, so that nothing known of one process is ever applied to another. */
#include "bpf/process/cpu_used.h"
#include "bpf/process/waits.h"

static __always_inline void inherit(struct task_struct *parent, struct task_struct *child)
{
	__u32 parent_pid = visible_pid(parent);
	__u32 pid = visible_pid(child);
	struct process_state *process;

	if (!pid)
		return;
	process = bpf_map_lookup_elem(&processes, &parent_pid);
	if (!process) {
		/* User space may have listed an earlier owner of this pid just as that exited. */
		bpf_map_delete_elem(&processes, &pid);
		return;
	}
	if (bpf_map_update_elem(&processes, &pid, process, BPF_ANY)) {
		count(COUNT_processes_untracked, 1);
		return;
	}
	process = bpf_map_lookup_elem(&processes, &pid);
	if (!process)
		return;
	process->mm = (__u64)BPF_CORE_READ(child, mm);
	process->parent_image = process->image ?: process->parent_image;
	process->image = 0;
	process->pending_ticks = 0;
	/* After vfork() the child is about to exec. */
	if (settings.tracing && process->status == PYTHON_SUPPORTED && child->mm != parent->mm &&
	    current_is_in_cgroup_scope()) {
		struct record_header record = {.type = RECORD_FORK, .pid = pid, .tid = pid};

		bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
	}
}

/* The memory for that cannot be had when the thread first leaves a CPU. */
static __always_inline void prepare_for_waits(struct task_struct *task)
{
	__u32 pid = visible_pid(task);

	if (pid && (settings.scope != SCOPE_TREE || bpf_map_lookup_elem(&processes, &pid))) {
		waiter__create(task);
		thread__of(task);
	}
}

static __always_inline void end_waits(struct task_struct *task)
{
	struct waiter *waiter = waiter__find(task);
	struct record_header record;

	if (!waiter || !waiter->header.tid)
		return;
	record = waiter->header;
	record.type = RECORD_THREAD_END;
	bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP);
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *arguments)
{
	struct task_struct *child = (struct task_struct *)arguments[1];
	__u64 began = bpf_ktime_get_ns();

	if (child->pid == child->tgid)
		inherit((struct task_struct *)arguments[0], child);
	if (settings.mode != MODE_CPU)
		prepare_for_waits(child);
	count(COUNT_bpf_ns, bpf_ktime_get_ns() - began);
	return 0;
}

static __always_inline bool is_counted(const struct process_state *process)
{
	return process && process->counted_since_ns && current_is_in_cgroup_scope();
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 began = bpf_ktime_get_ns();
	__u32 pid = visible_pid(task);
	struct process_state *process = bpf_map_lookup_elem(&processes, &pid);

	/* The second argument is the id that the thread had. */
	if (process && settings.tracing && (int)arguments[1] != task->pid) {
		struct record_header record = {.type = RECORD_THREAD_EXEC, .pid = pid, .tid = pid};

		bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
	}
	if (is_counted(process)) {
		cpu_used__count(thread__of(task), task, process->counted_since_ns);
		count(COUNT_cpu_transitions, 1);
	}
	/* Also for a process that has left the cgroup, since it may come back. */
	if (process)
		process__end(process, pid);
	process = process__current(task, pid);
	if (process && process__recognise_executable(process, pid) == PYTHON_SUPPORTED && settings.tracing)
		process__announce(process, pid);
	count(COUNT_bpf_ns, bpf_ktime_get_ns() - began);
	return 0;
}

/* Ticks still come while the kernel tears a Python process down, so its image lasts until its main thread is freed. */
static __always_inline void end_process(struct task_struct *task, struct process_state *process, __u32 pid)
{
	bool is_kept = is_counted(process) && bpf_task_storage_get(&exited_processes, task->group_leader, process,
								   BPF_LOCAL_STORAGE_GET_F_CREATE);
	struct record_header record = {.type = RECORD_PROCESS_END, .pid = pid, .image = is_kept ? 0 : process->image};
	bool was_announced = process->image;

	/* First, or a tick in between would take it for a new process. */
	bpf_map_delete_elem(&processes, &pid);
	if (record.image || (was_announced && settings.tracing))
		bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP);
}

SEC("tp_btf/sched_process_exit")
int on_exit(UNUSED __u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 began = bpf_ktime_get_ns();
	__u32 pid = visible_pid(task);
	struct process_state *process = process__of_exiting(task, pid);
	struct thread_state *thread = is_counted(process) ? thread__of(task) : NULL;

	if (process && thread) {
		cpu_used__count(thread, task, process->counted_since_ns);
		/* Its last turn on a CPU has yet to end. */
		count(COUNT_cpu_switches, 1);
		thread->exited.tid = visible_id(task);
		thread->exited.pid = pid;
	}
	if (settings.mode != MODE_CPU)
		end_waits(task);
	if (process && !task->signal->live.counter)
		end_process(task, process, pid);
	count(COUNT_bpf_ns, bpf_ktime_get_ns() - began);
	return 0;
}

/* It comes some milliseconds after the task has been waited for. By then its pid may be another's. */
SEC("tp_btf/sched_process_free")
int on_free(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct process_state *process = bpf_task_storage_get(&exited_processes, task, NULL, 0);

	cpu_used__count_exited(task);
	if (process)
		process__report_end(process->image, 0);
	return 0;
}
