/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The processes in scope, and which of them are Python.
 *
 * A process is Python if it maps a file that user space has found to be an interpreter. User space examines each file
 * once. Every further process that maps the file is recognised here, on its first tick, with no round trip.
 */
#pragma once

#include "bpf/task/mapping.h"
#include "bpf/task/scope.h"

MAP(processes, HASH, __u32, struct process_state, MAX_PROCESSES, BPF_F_NO_PREALLOC);

/* After its exit event a process's pid can be reused, although ticks still come. So its main thread holds its state. */
PER_TASK(exited_processes, struct process_state);

const struct process_state unknown_process __weak = {};

/* The id of the newest image. */
__u64 last_image __weak = 0;

/* A tick can interrupt a tracepoint's program, so each has working memory of its own. */
enum context {
	CONTEXT_TICK,
	CONTEXT_TRACEPOINT,
	CONTEXTS,
};

PER_CPU(mappings, struct mapping, CONTEXTS);

/* Returns the current process, and adds it if it is new. Returns NULL if it is out of scope, or there is no room. */
static __always_inline struct process_state *process__current(struct task_struct *task, __u32 pid)
{
	struct process_state *process;

	if (!pid || !current_is_in_cgroup_scope())
		return NULL;
	process = bpf_map_lookup_elem(&processes, &pid);
	/* An entry made after the exit event would never be removed. */
	if (process || settings.scope == SCOPE_TREE || task->flags & PF_EXITING)
		return process;
	process = insert(processes, &pid, &unknown_process);
	if (!process)
		count(COUNT_processes_untracked, 1);
	return process;
}

/* Returns the process of a task that is exiting, or NULL if it is out of scope. */
static __always_inline struct process_state *process__of_exiting(struct task_struct *task, __u32 pid)
{
	return bpf_task_storage_get(&exited_processes, task->group_leader, NULL, 0) ?: lookup(processes, pid);
}

static __always_inline bool is_interpreter(int status)
{
	return status == PYTHON_SUPPORTED || status == PYTHON_UNSUPPORTED;
}

/* Updates the current process's status, with a bounded amount of work, and returns it. `mapping` is working memory. */
int process__recognise(struct process_state *process, struct mapping *mapping, __u32 pid);

/*
 * Returns the status of the file that the current process maps at `address`, and asks user space about an unknown one.
 * If it is an interpreter, it becomes the process's first interpreter, or its second.
 */
int process__try_address(struct process_state *process, struct mapping *mapping, __u32 pid, __u64 address,
			 __u32 as_second);

/* Continues the search of the current process's mappings for a second Python library. */
int process__find_second(struct process_state *process, __u32 pid);

/* Ends the image, and returns false, if the interpreter is no longer mapped where it was. */
int process__check_interpreter(struct process_state *process, struct mapping *mapping, __u32 pid);

/* If the current process has no image, gives it one and sends its record. Returns false if the ring is full. */
int process__announce(struct process_state *process, __u32 pid);

/* Tells user space that the image is gone, and resets the state. The process stays in scope. */
int process__end(struct process_state *process, __u32 pid);

/* Starts to count the current process's CPU time and ticks, unless that has started. See thread.h. */
int process__start_counting(struct process_state *process);
