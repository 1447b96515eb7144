/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The mappings of code that a thread's stacks have gone through. To find one anew costs more than ten frames do. */
#pragma once

#include "bpf/common.h"

#define MAX_REGIONS 16

/* For regions that hold for one stack only. */
#define NO_VERSION 0

struct region {
	__u64 start;
	__u64 end;
	__u64 file_offset;
	__u64 file;
};

struct regions {
	__u64 version; /* they hold while this stays the same */
	__u64 count;   /* beyond MAX_REGIONS, each has replaced another */
	struct region of[MAX_REGIONS];
};

static __always_inline bool region__holds(const struct region *region, __u64 address)
{
	return address >= region->start && address < region->end;
}

static __always_inline struct region *regions__at(struct regions *regions, __u64 index)
{
	return &regions->of[at_most(index, MAX_REGIONS - 1)];
}

/* Before each stack: forgets them if they may no longer hold. */
static __always_inline void regions__renew(struct regions *regions, __u64 version)
{
	if (regions->version != version || version == NO_VERSION)
		regions->count = 0;
	regions->version = version;
}

/* Returns an index, or -1. */
static __always_inline int regions__find(const struct regions *regions, __u64 address)
{
	for (__u32 i = 0; i < MAX_REGIONS && i < regions->count; i++) {
		if (region__holds(&regions->of[i], address))
			return (int)i;
	}
	return -1;
}
