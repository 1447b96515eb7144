/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The shadow stacks: the Cython calls that have begun and not ended.
 *
 * A call is filed under its owner, the innermost Python frame when it began. A Python frame belongs to one thread and
 * greenlet, so their stacks stay apart without krait seeing any switch. Calls made with no Python frame at all have a
 * number for an owner; see bare_stacks.bpf.c. Only an owner's first call is looked up; the rest are linked to that.
 * The table is made of arrays, whose elements BPF reaches without a helper's call.
 *
 * Cython does not report every end, so an open call may be over. Each is tested before it is taken for a caller.
 */
#pragma once

#include "bpf/process/thread.h"
#include "calls.h"

/* Preallocated, since an allocation in BPF can fail in a burst. User space sets the size. */
#define TRACE_MAP(name, map_type, key_type, value_type) \
	struct {                                        \
		__uint(type, map_type);                 \
		__type(key, key_type);                  \
		__type(value, value_type);              \
	} name SEC(".maps")

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct call_set);
} call_sets SEC(".maps") __weak;

TRACE_MAP(open_calls, BPF_MAP_TYPE_ARRAY, __u32, struct open_call) __weak;
TRACE_MAP(traced_functions, BPF_MAP_TYPE_HASH, __u64, struct traced_function) __weak;

/* Set in every owner that is no Python frame. */
#define BARE_OWNER (1ull << 63)

/* A plain function's array of monitoring states has this size, and a generator's the other. */
#define STATES_BYTES 14
#define GENERATOR_STATES_BYTES 20

/* The thread, at the moment from which an open call is judged. */
struct vantage {
	__u64 stack_pointer;
	__u64 new_state;  /* of the call that is beginning, or 0 */
	__u64 ended_code; /* of the call that is ending, or 0 */
	struct owner owner;
};

/* Returns NULL for NO_CALL. */
static __always_inline struct open_call *open_calls__at(__u32 number)
{
	return entry_of(&open_calls, number);
}

static __always_inline __u64 open_calls__key(__u64 image, __u64 owner)
{
	return mix(mix(settings.seed, image), owner) | 1ull << 63;
}

/* The number of the owner's outermost open call, or NO_CALL. */
static __always_inline __u32 open_calls__first(__u64 image, __u64 owner)
{
	__u64 key = open_calls__key(image, owner);
	struct call_set *set = entry_of(&call_sets, key % CALL_SETS);
	__u64 ways = 0;

	/* Without branches, since each would multiply the verifier's paths. */
	for (__u64 way = 0; set && way < CALL_WAYS; way++) {
		__u64 difference = set->keys[way] ^ key;
		__u64 is_other = difference | -difference;

		barrier_var(is_other);
		ways += (way + 1) * (is_other >> 63 ^ 1);
	}
	barrier_var(ways);
	return ways ? key % CALL_SETS * CALL_WAYS + ways - 1 : NO_CALL;
}

static __always_inline struct traced_function *traced_functions__find(__u64 key)
{
	return bpf_map_lookup_elem(&traced_functions, &key);
}

static __always_inline __u64 open_call__stack_address(const struct open_call *call)
{
	return call->kind == CALL_ON_STACK ? call->state : call->stack_pointer;
}

/* Covers the counts of references in an object's header. */
#define OBJECT_HEADER_BYTES 32

static __always_inline __u32 references_to(const struct object_copy *object, const struct python_layout *layout)
{
	/* That count has two bits of flags below it. For deferred counting it is raised by a power of two less one. */
	__s64 shared = layout->object_shared_references == ABSENT
			       ? 0
			       : (__s64)object__u64(object, layout->object_shared_references) >> 2;

	return object__u32(object, layout->object_references) + (__u32)shared + (shared >> 32 > 0);
}

/* Returns false only on evidence that the call is over. */
int open_call__may_be_running(struct open_call *call, struct python_walk *walk, struct vantage *vantage);

/* After python_walk__run(), and when the sample's other frames are in. `thread` may be NULL. */
int open_calls__add_to_sample(struct python_walk *walk, struct thread_state *thread, struct sample_buffer *sample);

/*
 * Sets vantage->owner to the stack of calls without a Python frame that the thread is in, and returns true. Otherwise
 * sets it to one that is free, or to none if there are too many. `walk` must have found the thread's state.
 */
int bare_stacks__find(struct python_walk *walk, struct thread_state *thread, struct vantage *vantage);

/* For the first call of such a stack. */
int bare_stacks__begin(struct python_walk *walk, struct thread_state *thread, struct open_call *call, __u64 owner);
