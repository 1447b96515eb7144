/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Keeps the shadow stacks true, although not every start has an end, and some calls end twice or without a start. */
#include "bpf/trace/event.h"

/* CO_GENERATOR, CO_COROUTINE and CO_ASYNC_GENERATOR. */
#define GENERATOR_FLAGS 0x2a0

/* A state that is further above the stack pointer than this is taken to be elsewhere. */
#define MAX_FRAME_BYTES 65536

#define MAX_OPEN_CALLS (CALL_SETS * CALL_WAYS)

/* How far an end looks for its own start among calls that never ended, and a start for a call of the same function. */
#define MAX_SKIPPED_CALLS 64
#define MAX_ANCESTORS 4096

/* Takes a call that is making no other off its stack. */
static __always_inline void pop(struct event *event, struct open_call *call, __u32 number, bool end_was_seen)
{
	__u64 end_ns = end_was_seen ? event->now : call->seen_ns;
	struct open_call *parent = open_calls__at(call->parent), *first = open_calls__at(call->first);
	struct call_set *set = entry_of(&call_sets, number / CALL_WAYS);

	call_counts__end(event, call, end_was_seen);
	if (parent) {
		parent->child = NO_CALL;
		parent->children_ns += end_ns - call->began_ns;
		parent->seen_ns = end_ns;
		if (parent->code == call->code && parent->recursive_state < call->state)
			parent->recursive_state = call->state;
	}
	if (first)
		first->last = call->parent;
	barrier();
	if (set)
		set->keys[number % CALL_WAYS] = 0;
}

/* Goes in to the innermost call, then drops calls on the way back. */
static long abandon_step(UNUSED __u64 index, struct event **context)
{
	struct event *event = *context;
	struct open_call *call = open_calls__at(event->number);
	__u32 number = event->number;

	if (!call)
		return LOOP_STOP;
	if (call->child != NO_CALL) {
		event->number = call->child;
		event->steps++;
		return LOOP_ON;
	}
	event->number = call->parent;
	pop(event, call, number, false);
	return loop_result(!event->steps--);
}

/* Drops a call that is over, and all that it made. */
__noinline int shadow__abandon(struct event *event, __u32 number)
{
	if (!event)
		return 0;
	event->number = number;
	event->steps = 0;
	bpf_loop(2 * MAX_OPEN_CALLS, abandon_step, &event, 0);
	return 0;
}

/* Moves event->number outwards, within one owner's calls. */
static __always_inline long step_out(struct event *event, const struct open_call *call)
{
	event->number = event->number == call->first ? NO_CALL : call->parent;
	return loop_result(event->number == NO_CALL);
}

static long running_step(UNUSED __u64 index, struct event **context)
{
	struct event *event = *context;
	struct open_call *call = open_calls__at(event->number);

	return !call || open_call__may_be_running(call, &event->walk, &event->vantage) ? LOOP_STOP
										       : step_out(event, call);
}

/* Sets event->number to the innermost call of the vantage's owner that may be running. */
static __always_inline bool find_running(struct event *event, __u32 first_number)
{
	struct open_call *first = open_calls__at(first_number);

	event->number = first ? first->last : NO_CALL;
	if (first)
		bpf_loop(MAX_OPEN_CALLS, running_step, &event, 0);
	return event->number != NO_CALL;
}

static __always_inline __u32 first_of_owner(const struct event *event)
{
	return open_calls__first(event->walk.header.image, event->vantage.owner.frame);
}

static __always_inline void look_from_innermost_frame(struct event *event)
{
	struct python_walk *walk = &event->walk;

	if (!walk->chain.frame)
		return;
	read_object(&walk->text, walk->layout.frame_bytes, walk->chain.frame);
	event->vantage.owner.code = object__u64(&walk->text, walk->layout.frame_code);
	event->vantage.owner.instruction = object__u64(&walk->text, walk->layout.frame_instruction);
}

__noinline int shadow__find_parent_in_own_frame(struct event *event, struct thread_state *thread)
{
	if (!event)
		return true;
	event->vantage.new_state = event->state;
	if (!event->walk.chain.frame)
		bare_stacks__find(&event->walk, thread, &event->vantage);
	event->first = first_of_owner(event);
	if (event->first != NO_CALL)
		look_from_innermost_frame(event);
	event->owner = event->vantage.owner;
	return find_running(event, event->first) || !event->walk.chain.frame;
}

static long try_owner(__u64 index, struct event **context)
{
	struct event *event = *context;

	event->vantage.owner = event->walk.owners[at_most((__u32)index + 1, MAX_OWNERS - 1)];
	return loop_result(find_running(event, first_of_owner(event)));
}

/* Leaves in event->sample only the Python frames between the two calls. */
__noinline int shadow__find_parent_after_walk(struct event *event, struct thread_state *thread)
{
	struct sample_record *sample;
	struct python_walk *walk;

	if (!event)
		return 0;
	walk = &event->walk;
	sample = &event->sample.record;
	event->frames_hash = walk->chain.hash;
	if (walk->owner_count)
		event->owner = walk->owners[0];
	if (walk->owner_count > 1)
		bpf_loop(walk->owner_count - 1, try_owner, &event, 0);
	if (event->number != NO_CALL) {
		sample->python_depth = at_most(event->vantage.owner.python_callees, sample->python_depth);
		sample->python_end = CHAIN_COMPLETE;
		event->frames_hash = event->vantage.owner.callees_hash;
	} else if (walk->owner_count == MAX_OWNERS) {
		/* A traced caller may be further out, so the frames beyond the last owner would be a false stack. */
		sample->python_depth = at_most(event->vantage.owner.python_callees, sample->python_depth);
		sample->python_end = CHAIN_TRUNCATED;
		event->frames_hash = event->vantage.owner.callees_hash;
	} else if (sample->python_end == CHAIN_COMPLETE && thread && thread->bare_stacks &&
		   bare_stacks__find(walk, thread, &event->vantage)) {
		find_running(event, first_of_owner(event));
	}
	return 0;
}

static long ancestor_step(UNUSED __u64 index, struct event **context)
{
	struct event *event = *context;
	struct open_call *ancestor = open_calls__at(event->number);

	if (!ancestor)
		return LOOP_STOP;
	event->call.is_recursive = ancestor->function == event->call.function;
	event->number = ancestor->parent;
	return loop_result(event->call.is_recursive);
}

static __always_inline __u64 bloom_bit(__u64 function)
{
	return 1ull << function % 64;
}

static __always_inline void describe_call(struct event *event)
{
	struct python_walk *walk = &event->walk;
	struct open_call *call = &event->call;

	__builtin_memset(call, 0, offsetof(struct open_call, switches));
	call->image = walk->header.image;
	call->code = event->code;
	call->state = event->state;
	call->stack_pointer = event->vantage.stack_pointer;
	call->caller_code = event->owner.code;
	call->caller_instruction = event->owner.instruction;
	call->parent = event->number;
	call->child = call->first = NO_CALL;
	call->depth = event->sample.record.python_depth + 1;
	if (object__u32(&walk->code, walk->layout.code_flags) & GENERATOR_FLAGS)
		call->kind = CALL_GENERATOR;
	else if (call->state - call->stack_pointer >= MAX_FRAME_BYTES || read_pointer(&call->states, call->state))
		call->kind = CALL_FOREIGN;
}

/* Makes event->call the child of its parent, drops the calls that it proves to be over, and returns the parent's path.
 */
static __always_inline __u64 adopt(struct event *event)
{
	struct open_call *call = &event->call, *parent = open_calls__at(call->parent);

	/* Before the parent's child, since that may be the same call. */
	if (event->first != NO_CALL && (!parent || parent->first != event->first))
		shadow__abandon(event, event->first);
	else
		call->first = event->first;
	if (!parent)
		return 0;
	if (parent->child != NO_CALL)
		shadow__abandon(event, parent->child);
	call->depth += parent->depth;
	call->ancestors = parent->ancestors | bloom_bit(parent->function);
	call->outermost_began_ns = parent->outermost_began_ns;
	return parent->path && call->depth <= MAX_CALL_PATH_DEPTH ? parent->path : PATH_CUT;
}

/* Returns the number that the call now has, or NO_CALL. Its entry is still that of an earlier call. */
static __always_inline __u32 take_number(__u64 key)
{
	struct call_set *set = entry_of(&call_sets, key % CALL_SETS);

	for (__u32 way = 0; set && way < CALL_WAYS; way++) {
		if (!set->keys[way] && !__sync_val_compare_and_swap(&set->keys[way], 0, RESERVED_KEY))
			return key % CALL_SETS * CALL_WAYS + way;
	}
	return NO_CALL;
}

/* Puts event->call on its owner's stack. A tick may come at any point, and must find whole calls. */
__noinline int shadow__push(struct event *event, struct thread_state *thread)
{
	struct open_call *call, *other;
	struct call_set *set;
	__u32 number;
	__u64 key;

	if (!event)
		return 0;
	key = open_calls__key(event->call.image,
			      event->call.first == NO_CALL ? event->owner.frame : ~(__u64)event->call.parent);
	number = event->owner.frame ? take_number(key) : NO_CALL;
	barrier_var(number);
	call = open_calls__at(number);
	set = entry_of(&call_sets, number / CALL_WAYS);
	if (!call || !set) {
		count(COUNT_calls_untimed, 1);
		return 0;
	}
	__builtin_memcpy(call, &event->call, offsetof(struct open_call, switches));
	if (call->first == NO_CALL) {
		call->first = number;
		if (event->owner.frame & BARE_OWNER)
			bare_stacks__begin(&event->walk, thread, call, event->owner.frame);
	}
	/* As late as it can be, to leave this program's own time out. */
	call->began_ns = call->seen_ns = bpf_ktime_get_ns();
	call->outermost_began_ns = call->outermost_began_ns ?: call->began_ns;
	other = open_calls__at(call->parent);
	if (other) {
		other->child = number;
		other->seen_ns = call->began_ns;
	}
	barrier();
	other = open_calls__at(call->first);
	if (other)
		other->last = number;
	barrier();
	set->keys[number % CALL_WAYS] = key;
	return 0;
}

static __always_inline bool identify_code(struct event *event)
{
	struct python_walk *walk = &event->walk;

	/* Cython's code objects stay with their module, so the interpreter's address will do in place of its id. */
	walk->interpreter_key = object__u64(&walk->thread, walk->layout.thread_interpreter);
	if (python_code__identify(walk, event->code) == CHAIN_COMPLETE)
		return true;
	count(COUNT_events_not_code, 1);
	return false;
}

__noinline int shadow__begin_call(struct event *event, struct thread_state *thread)
{
	__u64 parent_path;

	if (!event || !identify_code(event))
		return 0;
	describe_call(event);
	parent_path = adopt(event);
	if (!call_counts__begin(event, python_code__memo(&event->walk, event->code)->id, parent_path))
		return 0;
	event->number = event->call.parent;
	if (settings.tracing >= TRACING_CALLS && event->call.ancestors & bloom_bit(event->call.function))
		bpf_loop(MAX_ANCESTORS, ancestor_step, &event, 0);
	return shadow__push(event, thread);
}

static __always_inline bool is_own_end(const struct event *event, const struct open_call *call)
{
	return call->code == event->code && event->state - call->state < GENERATOR_STATES_BYTES;
}

/*
 * A cpdef function that Python calls is started by its wrapper, and ended by its body with other states. In a
 * recursion, a second end of an inner call looks the same, except that it comes from where that call was.
 */
static __always_inline bool is_end_by_body(const struct event *event, const struct open_call *call)
{
	return call->code == event->code &&
	       (!call->recursive_state || event->state >= call->recursive_state + STATES_BYTES);
}

static long match_step(UNUSED __u64 index, struct event **context)
{
	struct event *event = *context;
	struct open_call *call = open_calls__at(event->number);

	return !call || is_own_end(event, call) ? LOOP_STOP : step_out(event, call);
}

/* Sets event->number to the call that the event ends, starting from the owner's innermost. */
__noinline int shadow__find_ended(struct event *event)
{
	struct open_call *call;

	if (!event)
		return false;
	bpf_loop(MAX_SKIPPED_CALLS, match_step, &event, 0);
	call = open_calls__at(event->number);
	if (call && is_own_end(event, call))
		return true;
	look_from_innermost_frame(event);
	find_running(event, event->first);
	call = open_calls__at(event->number);
	return call && (is_own_end(event, call) || is_end_by_body(event, call));
}

__noinline int shadow__end_call(struct event *event, struct thread_state *thread)
{
	struct open_call *call;
	__u32 number;

	if (!event)
		return 0;
	event->vantage.ended_code = event->code;
	if (!event->walk.chain.frame)
		bare_stacks__find(&event->walk, thread, &event->vantage);
	event->first = first_of_owner(event);
	call = open_calls__at(event->first);
	event->number = call ? call->last : NO_CALL;
	call = open_calls__at(event->number);
	if (call && !is_own_end(event, call))
		call = shadow__find_ended(event) ? open_calls__at(event->number) : NULL;
	if (!call) {
		count(COUNT_events_unmatched, identify_code(event));
		return 0;
	}
	number = event->number;
	if (call->child != NO_CALL)
		shadow__abandon(event, call->child);
	pop(event, call, number, true);
	return 0;
}
