/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the BPF programs know of the processor, x86-64. The rest is in arch_task.h. */
#pragma once

#include "bpf/common.h"
#include "unwind_table.h"

#define PAGE_SHIFT 12
#define PAGE_SIZE (1ul << PAGE_SHIFT)

/* Above every user address, with 5-level paging too. */
#define USER_ADDRESS_END (1ul << 56)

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
