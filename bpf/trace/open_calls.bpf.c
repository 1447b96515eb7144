/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads the shadow stacks. Only shadow.bpf.c changes them. */
#include "bpf/trace/open_calls.h"

/* Cython fires a start from a helper function, whose native frame is smaller than this. */
#define HELPER_FRAME_BYTES 256

/* A monitoring state is a byte with a bit for each tool that listens, then a zero byte. PY_UNWIND's is the third. */
#define UNWIND_TOOLS 0x000000ff00000000ull

/* The module holds one reference to a code object, and a function object one. Any more are closures', and can go. */
#define MAX_IDLE_REFERENCES 2

/* This much of an object covers its reference counts. */
#define OBJECT_HEADER_BYTES 32

/* During a call, tools can only stop listening, and never to PY_UNWIND. Any other change is a reuse of the stack. */
static __always_inline bool states_are_intact(const struct open_call *call, struct python_walk *walk)
{
	__u64 states;

	return read_word(walk, &states, call->state) ||
	       !((states & ~call->states) | ((states ^ call->states) & UNWIND_TOOLS));
}

/* Cython holds a reference to the code object during a call. Nothing else shows that an inlined call is over. */
static __always_inline bool code_is_idle(const struct open_call *call, struct python_walk *walk)
{
	return call->idle_references && call->idle_references <= MAX_IDLE_REFERENCES &&
	       !read_object(walk, &walk->scratch, OBJECT_HEADER_BYTES, call->code) &&
	       reference_count(&walk->scratch, &walk->layout) <= call->idle_references;
}

__noinline int open_call__may_be_running(struct open_call *call, struct python_walk *walk, struct position *position)
{
	REQUIRE(call && walk && position);
	if (call->caller_code != position->caller.code)
		return false;
	if (call->kind == CALL_FOREIGN)
		return true;
	/* A call is over if its Python caller has moved on, or if a new call's states overlap its own. */
	if (call->caller_instruction != position->caller.instruction ||
	    call->state - position->new_state + STATES_BYTES - 1 < 2 * STATES_BYTES - 1)
		return false;
	if (call->kind == CALL_GENERATOR)
		return position->stack_pointer < call->stack_pointer + HELPER_FRAME_BYTES;
	return position->stack_pointer <= call->state && states_are_intact(call, walk) && !code_is_idle(call, walk);
}

struct listing {
	struct python_walk *walk;
	struct sample_buffer *sample;
	struct position *position;
	__u32 next;
};

static long add_call(UNUSED __u64 index, struct listing *listing)
{
	struct sample_buffer *sample = listing->sample;
	struct open_call *call = open_calls__at(listing->next);
	__u32 number = listing->next;

	if (!call || sample->record.cython_depth >= MAX_CYTHON_FRAMES)
		return LOOP_STOP;
	if (open_call__may_be_running(call, listing->walk, listing->position))
		*sample__cython_frame(sample, sample->record.cython_depth++) = (struct cython_frame){
			.function = call->function,
			.stack_address = open_call__stack_address(call),
			.is_in_frame = call->kind == CALL_ON_STACK,
			.python_callees = listing->position->caller.python_callees,
		};
	listing->next = call->parent;
	return stop_if(number == call->first);
}

/* Adds the running calls under position->caller, innermost first. */
__noinline int open_calls__add_under_caller(struct python_walk *walk, struct sample_buffer *sample,
					    struct position *position)
{
	REQUIRE(walk && sample && position);
	struct open_call *first = open_calls__at(open_calls__first(walk->header.image, position->caller.frame));
	struct listing listing = {.walk = walk, .sample = sample, .position = position};

	if (first) {
		listing.next = first->last;
		bpf_loop(MAX_CALL_PATH_DEPTH, add_call, &listing, 0);
	}
	return 0;
}

static long add_under_caller(__u64 index, struct listing *listing)
{
	listing->position->caller = listing->walk->callers[at_most((__u32)index, MAX_PYTHON_CALLERS - 1)];
	open_calls__add_under_caller(listing->walk, listing->sample, listing->position);
	return LOOP_ON;
}

__noinline int open_calls__add_to_sample(struct python_walk *walk, struct thread_state *thread,
					 struct sample_buffer *sample)
{
	REQUIRE(walk && sample);
	struct position position = {.stack_pointer = walk->stack_pointer};
	struct listing listing = {.walk = walk, .sample = sample, .position = &position};

	if (sample->record.python_end > CHAIN_TRUNCATED)
		return 0;
	bpf_loop(walk->caller_count, add_under_caller, &listing, 0);
	if (sample->record.python_end == CHAIN_COMPLETE && frameless__find(walk, thread, &position)) {
		position.caller.python_callees = sample->record.python_depth;
		open_calls__add_under_caller(walk, sample, &position);
	}
	return 0;
}
