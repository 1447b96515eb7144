/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the sources need of the kernel. user_helpers.h stands in for this in user space. */
#pragma once

#include "kernel.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "python_layout.h"
#include "target_memory.h"

/* See user_helpers.h. */
#define IN_USER_SPACE(...)

/* For a word at any offset in a copy of a target's memory. The verifier lets it be unaligned; C does not. */
typedef __u64 unaligned_u64;
typedef __u32 unaligned_u32;

static __always_inline void *entry_of(void *array, __u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

/* min(value, limit), in a form that the compiler cannot rearrange into one the verifier does not follow. */
static __always_inline __u64 at_most(__u64 value, __u64 limit)
{
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "r"(limit));
	return value;
}

/* These are for the programs that run only in the kernel, where the target is always the current task. */
static __always_inline long read_user(void *copy, __u32 size, __u64 address)
{
	return target_memory__read(NULL, copy, size, address);
}

static __always_inline long read_pointer(__u64 *pointer, __u64 address)
{
	return target_memory__read_word(NULL, pointer, address);
}

static __always_inline long read_object(struct object_copy *copy, __u32 size, __u64 address)
{
	return read_user(copy->bytes, at_most(size, OBJECT_BYTES), address);
}
