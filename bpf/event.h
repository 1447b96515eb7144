/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One monitoring event, with the working memory to handle it. */
#pragma once

#include "mapping.h"
#include "open_calls.h"
#include "unwind_table.h"

struct event {
	__u64 is_taken;
	__u64 registers[REGISTERS];
	__u64 now;
	__u64 code;
	__u64 state;
	__u64 return_address_at;
	__u32 kind;
	__u32 steps;
	struct vantage vantage;
	struct call_key key;   /* of the call that is being looked at */
	struct open_call call; /* the one that begins */
	struct mapping mapping;
	struct python_walk walk;

	/* These two are one record. */
	struct call_path_record path;
	struct sample_buffer sample;
};

/* `thread` may be NULL in both. */
int shadow__begin_call(struct event *event, struct thread_state *thread);
int shadow__end_call(struct event *event, struct thread_state *thread);

/*
 * Gives event->call its function and path, and counts it. Its code object was identified last, and event->sample has
 * the Python frames between it and `parent_path`. Returns false if there is no room for the function.
 */
int call_counts__begin(struct event *event, __u64 code_id, __u64 parent_path);

/* Counts the time of a call that has ended at event->now or, unless `end_was_seen`, at some time after seen_ns. */
int call_counts__end(struct event *event, struct open_call *call, __u32 end_was_seen);
