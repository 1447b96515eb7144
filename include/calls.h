/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the uprobes keep in maps about the calls of Cython functions. */
#pragma once

#include <linux/types.h>

#include "bounds.h"

/* Each has a function _PyMonitoring_Fire<name>Event. The first two begin a run, and the others end one. */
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

/* Tells the program where its uprobe is. Registers are numbered as in DWARF. */
union probe_cookie {
	__u64 word;
	struct {
		__u8 event;
		__u8 state_register;
		__u8 code_register;
		__u32 stack_bytes; /* between the stack pointer and the return address */
	};
};

/* A power of two has 2^HISTOGRAM_STEP_BITS buckets. The first and last bucket also hold all that lies beyond them. */
#define HISTOGRAM_BUCKETS 256
#define HISTOGRAM_STEP_BITS 3
#define HISTOGRAM_LOWEST_BIT 8

static inline __attribute__((always_inline)) __u64 histogram__lower_bound(__u32 bucket)
{
	const __u32 steps = 1 << HISTOGRAM_STEP_BITS;

	return (__u64)(steps + bucket % steps) << (bucket / steps + HISTOGRAM_LOWEST_BIT - HISTOGRAM_STEP_BITS);
}

/* Without branches, since each would double the BPF verifier's paths. */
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

/* Keyed by a hash of its name, file and first line. */
struct traced_function {
	struct call_times times; /* a call within another of the same function adds nothing to total_ns */
	__u64 unplaced_self_ns;  /* the part of self_ns that is in no path */
	__u64 resumes;
	__u64 exceptions;
	__u64 unfinished;
	__u64 site;           /* code that fires its events: a native file's id, and below that an offset */
	__u64 caller_of_site; /* an offset in that file, if the frame pointer gives one; it may be no frame pointer */
	__u32 site_is_of_end; /* a start is often fired by a helper, and an end by the function itself */
	__u32 is_announced;
	__u64 idle_references; /* the fewest that its code object has had outside a call; 0 if that is not known */
	__u64 histogram[HISTOGRAM_BUCKETS];
};

/* The parent of a path whose outer calls are left out. */
#define PATH_CUT 1

struct call_path {
	struct call_times times;
	__u64 function;
	__u64 is_announced;
};

/* The keys of the open calls in one set; 0 where there is none. Call number n is in set n / CALL_WAYS. */
struct call_set {
	__u64 keys[CALL_WAYS];
};

/* The key of a call whose entry is being filled in. */
#define RESERVED_KEY 1

#define NO_CALL 0xffffffffu

#define DIGEST_WORDS 8

enum call_kind {
	CALL_ON_STACK, /* its monitoring state is on the C stack, as that of every plain Cython function is */
	CALL_GENERATOR,
	CALL_FOREIGN, /* not Cython's: nothing is assumed of it */
};

/* See bpf/trace/open_calls.h. */
struct open_call {
	__u64 image;
	__u64 code;  /* the address of the code object */
	__u64 state; /* and of its array of monitoring states */
	__u64 stack_pointer;
	__u64 states;     /* the start of that array's content */
	__u64 owner_code; /* what its Python frame was running */
	__u64 owner_instruction;
	__u64 highest_twin; /* the highest `state` of the ended calls of the same function that it made */

	/* Numbers of calls. */
	__u32 parent;
	__u32 child; /* the one that it is making */
	__u32 first; /* the outermost of its owner */
	__u32 last;  /* in that one only: the innermost */

	__u64 function;
	__u64 path;      /* 0 if there was no room */
	__u64 ancestors; /* a Bloom filter of the functions that it is within */

	__u64 began_ns;
	__u64 seen_ns; /* when it was last known to be running */
	__u64 children_ns;
	__u64 earlier_ns; /* of a generator, before this run */
	__u64 outermost_began_ns;

	__u32 depth;
	__u32 idle_references; /* as in its function */
	__u8 kind;
	__u8 is_recursive;
	__u8 began_unseen; /* a generator whose earlier runs are not known */

	/* Only in the first call of a bare stack. */
	__u64 switches;
	__u64 digest[DIGEST_WORDS];
};
