/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which tasks krait may look at. Everything here reads kernel memory only. */
#pragma once

#include "bpf/common.h"

/* krait's own pid namespace, and how deeply that is nested. Set by identify.bpf.c before any other program runs. */
extern __u64 own_namespace;
extern __u32 own_level;

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} scope_cgroup SEC(".maps") __weak;

/* A task has one number in its own pid namespace, and one in each that contains it. */
static __always_inline struct upid *number_at(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

/* The thread id as krait sees it, or 0 for a task outside krait's pid namespace. */
static __always_inline __u32 visible_id(struct task_struct *task)
{
	struct pid *pid = task->thread_pid;
	__u32 outermost = pid->numbers[0].nr;
	struct upid number;

	/* Or the compiler would use one instruction for this load and the last, which the verifier refuses. */
	barrier_var(outermost);
	if (!own_level)
		return outermost;
	if (pid->level < own_level)
		return 0;
	/* Linux 6.1 lets a variable be added only to a pointer whose type it does not know. */
	bpf_probe_read_kernel(&number, sizeof(number), number_at(BPF_CORE_READ(task, thread_pid), own_level));
	return (__u64)number.ns == own_namespace ? number.nr : 0;
}

static __always_inline __u32 visible_pid(struct task_struct *task)
{
	return task->flags & PF_KTHREAD ? 0 : visible_id(task->group_leader);
}

static __always_inline struct record_header header_of(struct task_struct *task, enum record_type type, __u32 pid,
						      __u64 image)
{
	return (struct record_header){.type = type, .pid = pid, .tid = visible_id(task), .image = image};
}

static __always_inline struct record_header current_header(enum record_type type, __u32 pid, __u64 image)
{
	return header_of(bpf_get_current_task_btf(), type, pid, image);
}

/* Asked on every tick, since tasks move between cgroups. */
static __always_inline bool current_is_in_cgroup_scope(void)
{
	return settings.scope != SCOPE_CGROUP || bpf_current_task_under_cgroup(&scope_cgroup, 0) == 1;
}
