/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds the mapping that holds an address, in the kernel's own tree of a process's mappings.
 *
 * bpf_find_vma() does the same, but works only once per tick, and takes the process's mmap lock. This code takes no
 * lock, and checks what it has found instead.
 */
#pragma once

#include "bpf/arch/arch.h"

#define MAPLE_NODE_WORDS 32

enum mapping_kind {
	MAPPING_UNSURE, /* the tree is being changed */
	MAPPING_NONE,
	MAPPING_OTHER,
	MAPPING_ANONYMOUS_CODE,
	MAPPING_CODE, /* executable, and backed by a file */
};

struct mapping {
	__u64 start; /* for MAPPING_NONE the start of the gap, and for MAPPING_UNSURE that of the page */
	__u64 end;
	__u64 file_offset;            /* MAPPING_CODE only */
	__u64 file;                   /* MAPPING_CODE only: the kernel's struct file */
	struct file_key key;          /* MAPPING_CODE only */
	bool any_file;                /* set by the caller: a file counts as code even if it is not executable */
	__u64 node[MAPLE_NODE_WORDS]; /* working memory */
};

/* `mm` is the kernel's struct mm_struct. Returns an enum mapping_kind. */
int mapping__find(struct mapping *mapping, __u64 mm, __u64 address);

/* One tick takes a struct mapping_scan through this many mappings and gaps. */
#define SCAN_STEPS 128

/* What the steps of a scan of the current process share. */
struct scan_context {
	struct process_state *process;
	struct mapping *mapping;
	__u32 pid;
};

static __always_inline __u64 mapping_scan__next(const struct mapping_scan *scan)
{
	return (scan->address ?: USER_ADDRESS_END) - 1;
}

/* Whether the scan is under way, or the process has loaded or unloaded code since it began. */
static __always_inline bool mapping_scan__is_due(const struct mapping_scan *scan, const struct process_state *process)
{
	return scan->address || scan->pages != process->interpreter_scan.pages;
}
