/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads the shadow stacks. Only shadow.bpf.c changes them. */
#include "bpf/trace/open_calls.h"

/* A start is fired from a helper whose frame is smaller than this. */
#define HELPER_FRAME_BYTES 256

/* A state is a byte of the tools that listen, and a byte of zero. The third state is that of PY_UNWIND. */
#define UNWIND_TOOLS 0x000000ff00000000ull

/* The module's own, and that of a function object. More come from closures, which can go at any time. */
#define MAX_IDLE_REFERENCES 2

/* A tool can drop out of a call's events, but not of that one. */
static __always_inline bool states_are_intact(const struct open_call *call)
{
	__u64 states;

	return read_pointer(&states, call->state) ||
	       !((states & ~call->states) | ((states ^ call->states) & UNWIND_TOOLS));
}

/* Cython holds a reference to the code object during a call. Only this can tell that an inlined function is over. */
static __always_inline bool code_is_idle(const struct open_call *call, struct python_walk *walk)
{
	return call->idle_references && call->idle_references <= MAX_IDLE_REFERENCES &&
	       !read_object(&walk->text, OBJECT_HEADER_BYTES, call->code) &&
	       references_to(&walk->text, &walk->layout) <= call->idle_references;
}

__noinline int open_call__may_be_running(struct open_call *call, struct python_walk *walk, struct vantage *vantage)
{
	if (!call || !walk || !vantage || call->caller_code != vantage->owner.code)
		return false;
	if (call->kind == CALL_FOREIGN)
		return true;
	if (call->caller_instruction != vantage->owner.instruction ||
	    call->state - vantage->new_state + STATES_BYTES - 1 < 2 * STATES_BYTES - 1)
		return false;
	if (call->kind == CALL_GENERATOR)
		return vantage->stack_pointer < call->stack_pointer + HELPER_FRAME_BYTES;
	return vantage->stack_pointer <= call->state && states_are_intact(call) && !code_is_idle(call, walk);
}

struct listing {
	struct python_walk *walk;
	struct sample_buffer *sample;
	struct vantage *vantage;
	__u32 next;
};

static long add_call(UNUSED __u64 index, struct listing *listing)
{
	struct sample_buffer *sample = listing->sample;
	struct open_call *call = open_calls__at(listing->next);
	__u32 number = listing->next;

	if (!call || sample->record.cython_depth >= MAX_CYTHON_FRAMES)
		return LOOP_STOP;
	if (open_call__may_be_running(call, listing->walk, listing->vantage))
		*sample__cython_frame(sample, sample->record.cython_depth++) = (struct cython_frame){
			.function = call->function,
			.stack_address = open_call__stack_address(call),
			.is_in_frame = call->kind == CALL_ON_STACK,
			.python_callees = listing->vantage->owner.python_callees,
		};
	listing->next = call->parent;
	return loop_result(number == call->first);
}

__noinline int open_calls__add_owner(struct python_walk *walk, struct sample_buffer *sample, struct vantage *vantage)
{
	struct listing listing = {.walk = walk, .sample = sample, .vantage = vantage};
	struct open_call *first;

	if (!walk || !sample || !vantage)
		return 0;
	first = open_calls__at(open_calls__first(walk->header.image, vantage->owner.frame));
	if (first) {
		listing.next = first->last;
		bpf_loop(MAX_CALL_PATH_DEPTH, add_call, &listing, 0);
	}
	return 0;
}

static long add_owner(__u64 index, struct listing *listing)
{
	listing->vantage->owner = listing->walk->owners[at_most((__u32)index, MAX_OWNERS - 1)];
	open_calls__add_owner(listing->walk, listing->sample, listing->vantage);
	return LOOP_ON;
}

__noinline int open_calls__add_to_sample(struct python_walk *walk, struct thread_state *thread,
					 struct sample_buffer *sample)
{
	struct vantage vantage = {};
	struct listing listing = {.walk = walk, .sample = sample, .vantage = &vantage};

	if (!walk || !sample || sample->record.python_end > CHAIN_TRUNCATED)
		return 0;
	vantage.stack_pointer = walk->stack_pointer;
	bpf_loop(walk->owner_count, add_owner, &listing, 0);
	if (sample->record.python_end == CHAIN_COMPLETE && bare_stacks__find(walk, thread, &vantage)) {
		vantage.owner.python_callees = sample->record.python_depth;
		open_calls__add_owner(walk, sample, &vantage);
	}
	return 0;
}
