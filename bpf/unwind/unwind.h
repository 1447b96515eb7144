/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The native unwinder: from a task's user registers to its frames, by the unwind tables of its files.
 *
 * Addresses are looked up in the kernel's own tree of mappings, so a library that was loaded a moment ago, or has
 * replaced another, needs no update from user space.
 */
#pragma once

#include "bpf/arch/arch.h"
#include "bpf/sample.h"
#include "bpf/unwind/files.h"
#include "bpf/unwind/regions.h"

/* Callers' addresses repeat from one sample to the next. Where code is interrupted varies, and would push them out. */
#define CALLER_MEMO_PAIRS 256
#define LEAF_MEMOS 256
#define LEAF_STRETCH_BYTES 256

struct native_unwinder {
	struct rule_span caller_rules[2 * CALLER_MEMO_PAIRS]; /* first, so that a pair is one line of the cache */
	struct rule_span leaf_rules[LEAF_MEMOS];
	__u64 registers[REGISTERS];
	__u64 callers[REGISTERS]; /* working memory */
	__u64 mm;
	__u64 vdso;
	__u64 window_start;
	__u64 window_end;
	__u32 known_registers; /* a bit for each */
	__u32 is_caller;       /* rip is a return address, and not where the code was interrupted */
	__u32 pid;
	__u32 region;              /* the index of the last frame's */
	struct regions no_regions; /* for a thread that has none */
	struct unwind_rule trampoline_rule;
	struct mapping mapping;
	struct target_memory memory;
	__u8 window[PAGE_SIZE + sizeof(__u64)] __attribute__((aligned(8))); /* a piece of the stack */
};

#define ALL_REGISTERS ((1u << REGISTERS) - 1)

/* After the registers are set. */
static __always_inline void native_unwinder__begin(struct native_unwinder *unwinder, __u64 mm, __u64 vdso, __u32 pid)
{
	unwinder->mm = mm;
	unwinder->vdso = vdso;
	unwinder->window_start = unwinder->window_end = 0;
	unwinder->known_registers = ALL_REGISTERS;
	unwinder->is_caller = false;
	unwinder->pid = pid;
	unwinder->region = 0;
}

/* Fills in the sample's native frames, their number and how they ended. The regions must have been renewed. */
int native_unwinder__run(struct native_unwinder *unwinder, struct regions *regions, struct sample_buffer *sample);
