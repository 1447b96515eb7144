/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What is remembered of a thread from one tick to the next. The kernel frees it with the task. */
#pragma once

#include "bpf/python/walk.h"
#include "bpf/unwind/regions.h"

struct thread_state {
	struct thread_memo memo; /* first, or the compiler would add to a pointer that may be NULL */
	__u64 runtime_ns;        /* how much of the thread's CPU time is counted, or was used before the recording */
	__u64 switches;          /* the same for its context switches */
	__u64 counted_since_ns;  /* its process's, when these two were set */
	/* Set when a thread of a Python process exits, because the kernel drops its ids before the teardown is over. */
	struct {
		__u32 pid;
		__u32 tid;
	} exited;
	__u32 early_samples;
	struct record_header header; /* as of the last monitoring event; valid while that image lasts */
	__u32 bare_stacks;           /* no number from here up is in use; see bare_stacks.bpf.c */
	__u32 last_bare_stack;
	struct regions regions;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_state);
} threads SEC(".maps") __weak;

/* Returns NULL if memory is short. */
static __always_inline struct thread_state *thread__of(struct task_struct *task)
{
	return bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline void sample__begin(struct sample_buffer *sample, struct record_header header,
					  struct task_struct *task, __u64 now)
{
	sample->record = (struct sample_record){.header = header, .time_ns = now};
	__builtin_memcpy(sample->record.thread_name, task->comm, THREAD_NAME_BYTES);
}
