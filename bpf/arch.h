/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* All that the BPF programs know of the processor: x86-64. */
#pragma once

#include "common.h"

#define PAGE_SHIFT 12
#define PAGE_SIZE (1ul << PAGE_SHIFT)

/* Above every user address, with 5-level paging too. */
#define USER_ADDRESS_END (1ul << 56)

/* What pthread_self() returns in this task. On x86-64 that is the thread pointer, in glibc and musl alike. */
static __always_inline __u64 arch_pthread_self(struct task_struct *task)
{
	return task->thread.fsbase;
}

/* These hold where the task last left user space, so they are right for a tick in the kernel too. */
static __always_inline __u64 arch_user_instruction(struct task_struct *task)
{
	return ((struct pt_regs *)bpf_task_pt_regs(task))->ip;
}

static __always_inline __u64 arch_user_stack(struct task_struct *task)
{
	return ((struct pt_regs *)bpf_task_pt_regs(task))->sp;
}
