/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One monitoring event, with the working memory to handle it. */
#pragma once

#include "bpf/task/mapping.h"
#include "bpf/trace/open_calls.h"
#include "unwind_table.h"

struct event {
	__u64 is_taken;
	__u64 registers[REGISTERS];
	__u64 now;
	__u64 code;
	__u64 state;
	__u64 return_address_at;
	__u64 frames_hash;        /* of the Python frames in the sample */
	__u64 site_is_wanted_for; /* a function, or 0 */
	__u32 kind;
	__u32 steps;
	__u32 uses;
	struct vantage vantage;
	__u32 first;           /* the numbers of the first call of the innermost frame, */
	__u32 number;          /* and of the one that is being looked at */
	struct owner owner;    /* of the call that begins, */
	struct open_call call; /* which is this */
	struct function_record function;
	struct mapping mapping;
	struct python_walk walk;

	/* These two are one record. */
	struct call_path_record path;
	struct sample_buffer sample;
};

/* Not one for each CPU: a uprobe's program can be preempted, and another thread then runs it on the same CPU. */
TRACE_MAP(events, BPF_MAP_TYPE_ARRAY, __u32, struct event) __weak;

/*
 * Sets event->number to the open call that the beginning one is within, if any. That takes two steps, since the walker
 * cannot be called from further in: if the first returns true, no walk is needed. `thread` may be NULL.
 */
int shadow__find_parent_in_own_frame(struct event *event, struct thread_state *thread);
int shadow__find_parent_after_walk(struct event *event, struct thread_state *thread);

int shadow__begin_call(struct event *event, struct thread_state *thread);
int shadow__end_call(struct event *event, struct thread_state *thread);

/*
 * Gives event->call its function and path, and counts it. Its code object was identified last, and event->sample has
 * the Python frames between it and `parent_path`. Returns false if there is no room for the function.
 */
int call_counts__begin(struct event *event, __u64 code_id, __u64 parent_path);

/* Counts the time of a call that has ended at event->now or, unless `end_was_seen`, at some time after seen_ns. */
int call_counts__end(struct event *event, struct open_call *call, __u32 end_was_seen);

/* For event->site_is_wanted_for: has user space open the module that fired the event, which knows the class. */
int call_counts__note_site(struct event *event);
