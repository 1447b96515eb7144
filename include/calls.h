/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the uprobes keep in maps about calls of Cython functions. bpf/trace/open_calls.h explains how tracing works. */
#pragma once

#include <linux/types.h>

#include "bounds.h"

/* Cython reports each event by calling _PyMonitoring_Fire<name>Event. The first two enter a function; others leave. */
#define MONITORING_EVENTS(X)        \
	X(EVENT_START, "PyStart")   \
	X(EVENT_RESUME, "PyResume") \
	X(EVENT_YIELD, "PyYield")   \
	X(EVENT_RETURN, "PyReturn") \
	X(EVENT_UNWIND, "PyUnwind")

enum monitoring_event {
#define X(event, name) event,
	MONITORING_EVENTS(X)
#undef X
	EVENT_KINDS,
};

/* A uprobe may be some instructions into its function. Its cookie says where the arguments are at that point. */
union probe_cookie {
	__u64 word;
	struct {
		__u8 event;
		__u8 state_register;
		__u8 code_register;
		__u32 stack_bytes; /* how far the stack has grown since the function's entry */
	};
};

/* Durations are log-linear: each power of two has 2^HISTOGRAM_STEP_BITS buckets. Outliers go to the nearest end. */
#define HISTOGRAM_BUCKETS 256
#define HISTOGRAM_STEP_BITS 3
#define HISTOGRAM_LOWEST_BIT 8

static inline __attribute__((always_inline)) __u64 histogram__lower_bound(__u32 bucket)
{
	const __u32 steps = 1 << HISTOGRAM_STEP_BITS;

	return (__u64)(steps + bucket % steps) << (bucket / steps + HISTOGRAM_LOWEST_BIT - HISTOGRAM_STEP_BITS);
}

/* A binary search without branches, since each branch would double the paths that the BPF verifier must follow. */
static inline __attribute__((always_inline)) __u32 histogram__bucket(__u64 ns)
{
	__u64 bucket = 0;

	for (__u32 step = HISTOGRAM_BUCKETS / 2; step; step /= 2) {
		__u64 difference = (ns & ~(1ull << 63)) - histogram__lower_bound(bucket + step);

		asm volatile("" : "+r"(difference));
		bucket += step * ((difference >> 63) ^ 1);
	}
	return bucket;
}

struct call_times {
	__u64 calls;
	__u64 total_ns;
	__u64 self_ns;
};

/* The totals of one function. Its key is a hash of its name, file and first line. */
struct traced_function {
	struct call_times times; /* a recursive call adds nothing to total_ns */
	__u64 unplaced_self_ns;  /* the part of self_ns for which there was no room for a call path */
	__u64 resumes;
	__u64 exceptions;
	__u64 unfinished;
	__u64 site;            /* the code that fired an event: a native file's id << 32 | an offset in it */
	__u64 caller_of_site;  /* the offset of that code's caller; valid only if the code keeps a frame pointer */
	__u32 site_is_of_end;  /* an end is the better site, since starts are often fired by a shared helper */
	__u32 is_announced;    /* its struct function_record has been sent */
	__u64 idle_references; /* the lowest reference count of its code object outside a call; 0 if unknown */
	__u64 histogram[HISTOGRAM_BUCKETS];
};

/* Stands for the parent of a call path whose outer calls are left out. */
#define PATH_CUT 1

/* The totals of one function when it is reached through one chain of callers. */
struct call_path {
	struct call_times times;
	__u64 function;
	__u64 is_announced;
};

/* The keys of the open calls in one set; 0 for a free slot. Call number n is in set n / CALL_WAYS. */
struct call_set {
	__u64 keys[CALL_WAYS];
};

/* The key of a slot whose call is being filled in. */
#define RESERVED_KEY 1

#define NO_CALL 0xffffffffu

#define DIGEST_WORDS 8

enum call_kind {
	CALL_ON_STACK,  /* its monitoring states are on the C stack, as those of every plain Cython function are */
	CALL_GENERATOR, /* they are in the generator object */
	CALL_FOREIGN,   /* other code than Cython's fired the event, so nothing is assumed of it */
};

/* A call whose start has been seen and whose end has not. */
struct open_call {
	__u64 image;
	__u64 code;  /* the address of the code object */
	__u64 state; /* the address of its array of monitoring states */
	__u64 stack_pointer;
	__u64 states;      /* the first bytes of that array, when the call began */
	__u64 caller_code; /* where its Python caller was at that time */
	__u64 caller_instruction;
	__u64 recursive_state; /* the highest `state` of the recursive calls that it has made and that have ended */

	/* Links to other open calls, by number. */
	__u32 parent;
	__u32 child; /* the call that it is making */
	__u32 first; /* the outermost call under the same Python caller */
	__u32 last;  /* the innermost; kept only in the first */

	__u64 function;
	__u64 path;      /* 0 if there was no room */
	__u64 ancestors; /* a Bloom filter of the functions of its parent, grandparent and so on */

	__u64 began_ns;
	__u64 seen_ns; /* when it was last known to be running */
	__u64 children_ns;
	__u64 earlier_ns; /* a generator's time before it was last resumed */
	__u64 outermost_began_ns;

	__u32 depth;
	__u32 idle_references; /* as in its function */
	__u8 kind;
	__u8 is_recursive;
	__u8 began_unseen; /* a generator whose earlier time is not known */

	/* Only in the first call of a frameless stack. See bpf/trace/frameless.bpf.c. */
	__u64 switches;
	__u64 digest[DIGEST_WORDS];
};
