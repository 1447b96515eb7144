/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Which mapping holds an address, from the kernel's own tree of them.
 *
 * bpf_find_vma() does the same, but only once per tick, and takes the process's mmap lock. This takes no lock and
 * checks what it found instead.
 */
#pragma once

#include "bpf/common.h"

#define MAPLE_NODE_WORDS 32

enum mapping_kind {
	MAPPING_UNSURE, /* the tree is being changed */
	MAPPING_NONE,
	MAPPING_OTHER,
	MAPPING_ANONYMOUS_CODE,
	MAPPING_CODE, /* executable, and of a file */
};

struct mapping {
	__u64 start; /* or of the gap, where nothing is mapped; or of the page, if unsure */
	__u64 end;
	__u64 file_offset;   /* MAPPING_CODE only */
	__u64 file;          /* MAPPING_CODE only: the kernel's struct file */
	struct file_key key; /* MAPPING_CODE only */
	bool any_file;       /* set by the caller: a file counts as code even if it is not executable */
	__u64 node[MAPLE_NODE_WORDS];
};

/* How many mappings and gaps one tick looks at, when it goes through all. The next tick goes on from there. */
#define SCAN_STEPS 128

#ifdef __bpf__
/* The key is copied because 6.1 does not take a global function's argument for a map key. */
static __always_inline void *mapping__look_up(const struct mapping *mapping, void *map)
{
	struct file_key key = mapping->key;

	return bpf_map_lookup_elem(map, &key);
}
#endif

/* Returns an enum mapping_kind. */
int mapping__find(struct mapping *mapping, __u64 mm, __u64 address);
