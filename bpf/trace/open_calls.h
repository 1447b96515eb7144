/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The shadow stacks: the Cython calls that have begun and not ended.
 *
 * Cython functions have no Python frames. But a module that was built for profiling reports each start and end to
 * CPython's sys.monitoring, where uprobes see it. An event passes the function's code object, and a pointer into the
 * call's "monitoring states": a small array, usually a local variable, that says which tools want which event.
 *
 * Each open call is filed under its Python caller, the innermost Python frame when it began. A Python frame belongs to
 * one thread and one greenlet, so their stacks stay apart although krait sees no switch. frameless.bpf.c handles calls
 * that have no Python caller. Only a caller's first call is looked up by key; the rest are linked to that one. The
 * table is made of arrays, which BPF can index without calling a helper.
 *
 * Cython does not report every end, so an open call may be over. Each is checked before it is put into a stack.
 */
#pragma once

#include "bpf/process/thread.h"
#include "calls.h"

/* The maps for tracing are preallocated, since allocation in BPF can fail during a burst of calls. */
MAP(call_sets, ARRAY, __u32, struct call_set, SIZED_AT_LOAD, BPF_F_MMAPABLE);
MAP(open_calls, ARRAY, __u32, struct open_call, SIZED_AT_LOAD, 0);

/* This bit is set in the number that replaces the frame's address where there is no Python caller. */
#define FRAMELESS (1ull << 63)

/* The size of the monitoring states of a plain function, and of a generator. */
#define STATES_BYTES 14
#define GENERATOR_STATES_BYTES 20

/* Where the thread is now. An open call is checked against this. */
struct position {
	__u64 stack_pointer;
	__u64 new_state;  /* of the call that is beginning, or 0 */
	__u64 ended_code; /* of the call that is ending, or 0 */
	struct python_caller caller;
};

/* Returns NULL for NO_CALL. */
#define open_calls__at(number) lookup(open_calls, number)

static __always_inline __u64 open_calls__key(__u64 image, __u64 frame)
{
	return mix(mix(settings.seed, image), frame) | 1ull << 63;
}

/* Returns the number of the outermost open call under a Python caller, or NO_CALL. */
static __always_inline __u32 open_calls__first(__u64 image, __u64 frame)
{
	__u64 key = open_calls__key(image, frame);
	struct call_set *set = lookup(call_sets, key % CALL_SETS);
	__u64 ways = 0;

	/* This compares without branches, since each would double the verifier's paths. */
	for (__u64 way = 0; set && way < CALL_WAYS; way++) {
		__u64 difference = set->keys[way] ^ key;
		__u64 is_other = difference | -difference;

		barrier_var(is_other);
		ways += (way + 1) * (is_other >> 63 ^ 1);
	}
	barrier_var(ways);
	return ways ? key % CALL_SETS * CALL_WAYS + ways - 1 : NO_CALL;
}

static __always_inline __u64 open_call__stack_address(const struct open_call *call)
{
	return call->kind == CALL_ON_STACK ? call->state : call->stack_pointer;
}

/* A free-threaded build splits a reference count into the creating thread's part and a shared part. */
static __always_inline __u32 reference_count(const struct object_copy *object, const struct python_layout *layout)
{
	/* The shared part has two flag bits below it. Deferred counting adds a large power of two, less one, to it. */
	__s64 shared = layout->object_shared_references == ABSENT
			       ? 0
			       : (__s64)object__u64(object, layout->object_shared_references) >> 2;

	return object__u32(object, layout->object_references) + (__u32)shared + (shared >> 32 > 0);
}

/* Returns false only if there is evidence that the call is over. */
int open_call__may_be_running(struct open_call *call, struct python_walk *walk, struct position *position);

/* Adds the Cython frames, after all the sample's other frames. `thread` may be NULL. */
int open_calls__add_to_sample(struct python_walk *walk, struct thread_state *thread, struct sample_buffer *sample);

/*
 * Sets position->caller to the frameless stack that the thread is in, and returns true. If there is none, sets it to an
 * unused one, or to 0 if all are in use. `walk` must have found the thread's state.
 */
int frameless__find(struct python_walk *walk, struct thread_state *thread, struct position *position);

/* Records what will identify a frameless stack, in its first call. */
int frameless__begin(struct python_walk *walk, struct thread_state *thread, struct open_call *call, __u64 frame);
