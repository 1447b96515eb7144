/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One monitoring event, with the working memory to handle it. In all these functions, `thread` may be NULL. */
#pragma once

#include "bpf/trace/open_calls.h"

struct event {
	__u64 is_taken;
	__u64 registers[REGISTERS];
	__u64 now;
	__u64 code;               /* the address of the code object */
	__u64 state;              /* the address of the call's monitoring states */
	__u64 frames_hash;        /* of the Python frames in the sample */
	__u64 site_is_wanted_for; /* a function's key, or 0 */
	__u32 kind;               /* an enum monitoring_event */
	__u32 steps;
	__u32 uses;
	struct position position;
	__u32 first;                 /* the number of the first call under the innermost Python frame */
	__u32 number;                /* the number of the call that is being looked at */
	struct open_call call;       /* the call that is beginning */
	struct python_caller caller; /* its Python caller */
	struct function_record function;
	struct mapping mapping;
	struct python_walk walk;

	/* These two are sent as one record. */
	struct call_path_record path;
	struct sample_buffer sample;
};

/*
 * Sets event->number to the open call within which the new one begins, or to NO_CALL. If the first function returns
 * false, walk the Python frames and call the second. They cannot call the walker, since it needs too many nested calls.
 */
int shadow__find_parent_in_own_frame(struct event *event, struct thread_state *thread);
int shadow__find_parent_after_walk(struct event *event, struct thread_state *thread);

int shadow__begin_call(struct event *event, struct thread_state *thread);
int shadow__end_call(struct event *event, struct thread_state *thread);

/*
 * Gives event->call its function and path, and counts it. event->walk.code must be its code object, and event->sample
 * the Python frames between it and its parent. Returns false if there is no room for the function.
 */
int call_counts__begin(struct event *event, __u64 code_id, __u64 parent_path);

/* Counts the time of a call that ended at event->now or, if its end was not seen, at some time after its seen_ns. */
int call_counts__end(struct event *event, struct open_call *call, __u32 end_was_seen);

/* Records which native code fired the event. A code object lacks the class's name, and user space finds it there. */
int call_counts__note_site(struct event *event);
