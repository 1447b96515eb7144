/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The native unwinder: from a task's user registers to its frames, by the unwind tables of its files.
 *
 * It keeps nothing per process. Each address is looked up in the kernel's own tree of mappings, so a library that was
 * loaded a moment ago, or has replaced another, needs no update from user space.
 */
#pragma once

#include "arch.h"
#include "native_files.h"
#include "sample.h"

#define REGION_MEMOS 8
#define RULE_MEMOS 512

/* A mapping of code. Valid for one sample. */
struct region {
	__u64 start;
	__u64 end;
	__u64 file_offset;
	__u64 file;
};

/* Ids of files are never reused, so this stays valid. Callers' addresses repeat from one sample to the next. */
struct rule_memo {
	__u32 file;
	__u32 offset;
	struct unwind_rule rule;
};

struct native_unwinder {
	__u64 registers[REGISTERS];
	__u64 callers[REGISTERS]; /* working memory */
	__u64 mm;
	__u64 vdso;
	__u64 window_start;
	__u64 window_end;
	__u32 known_registers; /* a bit for each */
	__u32 is_caller;       /* rip is a return address, and not where the code was interrupted */
	__u32 pid;
	__u32 region_count;
	struct region regions[REGION_MEMOS];
	struct mapping mapping;
	struct rule_memo rules[RULE_MEMOS];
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
	unwinder->region_count = 0;
}

/* Fills in the sample's native frames, their number and how they ended. */
int native_unwinder__run(struct native_unwinder *unwinder, struct sample_buffer *sample);
