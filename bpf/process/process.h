/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The processes in scope, and which of them are Python.
 *
 * A process is Python if it maps a file that user space has found to be an interpreter. User space judges each file
 * once; every further process that maps it is recognised here, on its first tick, with no round trip.
 */
#pragma once

#include "bpf/task/mapping.h"
#include "bpf/task/scope.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct process_state);
} processes SEC(".maps") __weak;

/*
 * Python processes that are past their exit event, by their main thread. The kernel goes on to tear such a process
 * down, and its pid can be given to another before its tasks are freed.
 */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct process_state);
} exited_processes SEC(".maps") __weak;

extern const struct process_state unknown_process;

/* A tick can interrupt a tracepoint's program, so each has working memory of its own. */
enum context {
	CONTEXT_TICK,
	CONTEXT_TRACEPOINT,
	CONTEXTS,
};

PER_CPU(mappings, struct mapping, CONTEXTS) __weak;

/* Returns the current process, or NULL if it is out of scope. */
static __always_inline struct process_state *process__current(struct task_struct *task, __u32 pid)
{
	struct process_state *process;

	if (!pid || !current_is_in_cgroup_scope())
		return NULL;
	process = bpf_map_lookup_elem(&processes, &pid);
	/* An entry made after the exit event would never be removed. */
	if (process || settings.scope == SCOPE_TREE || task->flags & PF_EXITING)
		return process;
	bpf_map_update_elem(&processes, &pid, &unknown_process, BPF_NOEXIST);
	process = bpf_map_lookup_elem(&processes, &pid);
	if (!process)
		count(COUNT_processes_untracked, 1);
	return process;
}

/* For a process that user space has found in scope. Returns NULL if there is no room, or it has left a tree. */
static __always_inline struct process_state *process__enter(__u32 pid)
{
	if (settings.scope != SCOPE_TREE)
		bpf_map_update_elem(&processes, &pid, &unknown_process, BPF_NOEXIST);
	return bpf_map_lookup_elem(&processes, &pid);
}

/* Returns the process of a task that is exiting, or NULL. */
static __always_inline struct process_state *process__of_exiting(struct task_struct *task, __u32 pid)
{
	return bpf_task_storage_get(&exited_processes, task->group_leader, NULL, 0)
		       ?: bpf_map_lookup_elem(&processes, &pid);
}

static __always_inline bool is_interpreter(int status)
{
	return status == PYTHON_SUPPORTED || status == PYTHON_UNSUPPORTED;
}

/* Whether the status is known, and nothing has been loaded or unloaded since. That is cheaper to ask than to call. */
static __always_inline bool process__is_settled(const struct process_state *process, struct task_struct *task)
{
	return process->status != PYTHON_PENDING && process->mm == (__u64)task->mm &&
	       process->interpreter_scan.pages == task->mm->exec_vm;
}

/* Brings the current process's status up to date, with a bounded amount of work, and returns it. `mapping` is working
 * memory. */
int process__recognise(struct process_state *process, struct mapping *mapping, __u32 pid);

/* The same for a process that has just called execve(): only its executable is mapped yet. */
int process__recognise_executable(struct process_state *process, __u32 pid);

/* Goes on with the search of the current process for a second interpreter, which starts anew when code is loaded. */
int process__find_second(struct process_state *process, __u32 pid);

/* Forgets the interpreter, and returns false, if that is no longer mapped where it was. */
int process__check_interpreter(struct process_state *process, struct mapping *mapping, __u32 pid);

/* Tells user space of the current process unless it knows. Returns false if the ring is full. */
int process__announce(struct process_state *process, __u32 pid);

/* Tells user space that the image is gone. */
int process__report_end(__u64 image, __u32 pid);

/* Does that, and forgets all about it. The process stays in scope. */
int process__end(struct process_state *process, __u32 pid);
