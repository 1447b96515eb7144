/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* All that the BPF programs know of the processor: x86-64. */
#pragma once

#include "common.h"
#include "unwind_table.h"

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

static __always_inline void arch_user_registers(struct task_struct *task, __u64 registers[REGISTERS])
{
	struct pt_regs *user = (struct pt_regs *)bpf_task_pt_regs(task);
	__u64 *next = registers;

#define X(name) *next++ = user->name;
	X(ax) X(dx) X(cx) X(bx) X(si) X(di) X(bp) X(sp) X(r8) X(r9) X(r10) X(r11) X(r12) X(r13) X(r14) X(r15) X(ip)
#undef X
}

/* In a ucontext the registers are in this order, after its flags, link and signal stack. */
#define UCONTEXT_REGISTERS_OFFSET 40

static __always_inline void arch_signal_registers(const __u64 saved[REGISTERS], __u64 registers[REGISTERS])
{
	enum {
		R8,
		R9,
		R10,
		R11,
		R12,
		R13,
		R14,
		R15,
		RDI,
		RSI,
		RBP,
		RBX,
		RDX,
		RAX,
		RCX,
		RSP,
		RIP
	};
	__u64 *next = registers;

#define X(name) *next++ = saved[name];
	X(RAX)
	X(RDX) X(RCX) X(RBX) X(RSI) X(RDI) X(RBP) X(RSP) X(R8) X(R9) X(R10) X(R11) X(R12) X(R13) X(R14) X(R15) X(RIP)
#undef X
}

static __always_inline __u64 arch_vdso(struct task_struct *task)
{
	return (__u64)BPF_CORE_READ(task, mm, context.vdso);
}
