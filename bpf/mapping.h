/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Which mapping holds an address, from the kernel's own tree of them.
 *
 * bpf_find_vma() does the same, but only once per tick, and takes the process's mmap lock. This takes no lock and
 * checks what it found instead.
 */
#pragma once

#include "common.h"

#define MAPLE_NODE_WORDS 32

enum mapping_kind {
	MAPPING_UNSURE, /* the tree is being changed */
	MAPPING_NONE,
	MAPPING_OTHER,
	MAPPING_CODE, /* executable, and of a file */
};

struct mapping {
	__u64 start; /* of the gap, where nothing is mapped */
	__u64 end;
	__u64 file_offset;   /* MAPPING_CODE only */
	struct file_key key; /* MAPPING_CODE only */
	bool any_file;       /* set by the caller: a file counts as code even if it is not executable */
	__u64 node[MAPLE_NODE_WORDS];
};

/* Returns an enum mapping_kind. */
int mapping__find(struct mapping *mapping, __u64 mm, __u64 address);
