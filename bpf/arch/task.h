/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A task's registers on x86-64. */
#pragma once

#include "bpf/arch/arch.h"

#define TICK_CODE_SEGMENT 17
#define PRIVILEGE_MASK 3

#define SYSCALL_FUTEX 202
#define FUTEX_COMMAND_MASK 0x7f
#define FUTEX_WAIT 0
#define FUTEX_WAIT_BITSET 9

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

static __always_inline void arch_user_registers(struct task_struct *task, __u64 registers[REGISTERS])
{
	struct pt_regs *user = (struct pt_regs *)bpf_task_pt_regs(task);
	__u64 *next = registers;

#define X(name) *next++ = user->name;
	X(ax) X(dx) X(cx) X(bx) X(si) X(di) X(bp) X(sp) X(r8) X(r9) X(r10) X(r11) X(r12) X(r13) X(r14) X(r15) X(ip)
#undef X
}

static __always_inline __u64 arch_vdso(struct task_struct *task)
{
	return (__u64)task->mm->context.vdso;
}

/* `context` is a tick's, which begins with the registers of the code that it interrupted. */
static __always_inline bool arch_was_in_user_space(void *context)
{
	return ((__u64 *)context)[TICK_CODE_SEGMENT] & PRIVILEGE_MASK;
}

/* The futex that the task waits on, or 0. One that wakes another is often preempted in that call, and waits on none. */
static __always_inline __u64 arch_futex(struct task_struct *task)
{
	struct pt_regs *user = (struct pt_regs *)bpf_task_pt_regs(task);
	__u32 command = user->si & FUTEX_COMMAND_MASK;

	return user->orig_ax == SYSCALL_FUTEX && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) ? user->di : 0;
}
