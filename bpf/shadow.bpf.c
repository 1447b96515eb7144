/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Keeps the shadow stacks true, although not every start has an end, and some calls end twice or without a start. */
#include "event.h"

/* CO_GENERATOR, CO_COROUTINE and CO_ASYNC_GENERATOR. */
#define GENERATOR_FLAGS 0x2a0

/* A state that is further above the stack pointer than this is taken to be elsewhere. */
#define MAX_FRAME_BYTES 65536

/* How far an end looks for its own start among calls that never ended, and a start for a call of the same function. */
#define MAX_SKIPPED_CALLS 64
#define MAX_ANCESTORS 4096

static __always_inline struct open_call *call_at(const struct call_key *key)
{
	return open_calls__at(key->image, key->owner, key->level);
}

static __always_inline struct call_key child_of(const struct call_key *key, const struct open_call *call)
{
	return (struct call_key){.image = key->image,
				 .owner = call->child_owner,
				 .level = call->child_owner == key->owner ? key->level + 1 : 0};
}

/* Takes the call at event->key, which is making no other, off its stack. Leaves its parent's key there. */
__noinline int shadow__pop(struct event *event, __u32 end_was_seen)
{
	struct open_call *call, *other;
	struct call_key key;
	__u64 end_ns;

	if (!event)
		return 0;
	key = event->key;
	call = call_at(&key);
	event->key.owner = 0;
	if (!call)
		return 0;
	end_ns = end_was_seen ? event->now : call->seen_ns;
	call_counts__end(event, call, end_was_seen);

	other = call_at(&call->parent);
	if (other && other->child_owner == key.owner) {
		event->key = call->parent;
		other->child_owner = 0;
		other->children_ns += end_ns - call->began_ns;
		other->seen_ns = end_ns;
		if (other->code == call->code && other->highest_twin < call->state)
			other->highest_twin = call->state;
	}
	other = key.level ? open_calls__at(key.image, key.owner, 0) : NULL;
	if (other)
		other->levels = key.level;
	bpf_map_delete_elem(&open_calls, &key);
	return 0;
}

/* Goes in to the innermost call under the one at event->key, then drops calls on the way back. */
static long abandon_step(UNUSED __u64 index, struct event **context)
{
	struct event *event = *context;
	struct open_call *call = call_at(&event->key), *child;
	struct call_key key;

	if (!call)
		return LOOP_STOP;
	key = child_of(&event->key, call);
	child = call_at(&key);
	if (child && child->parent.owner == event->key.owner && child->parent.level == event->key.level) {
		event->key = key;
		event->steps++;
		return LOOP_ON;
	}
	call->child_owner = 0;
	if (!event->steps)
		return LOOP_STOP;
	event->steps--;
	shadow__pop(event, false);
	return LOOP_ON;
}

/* The call at event->key is running its own code, so whatever it called is over. */
__noinline int shadow__abandon_children(struct event *event)
{
	struct call_key key;

	if (!event)
		return 0;
	key = event->key;
	event->steps = 0;
	bpf_loop(2 * MAX_OPEN_CALLS, abandon_step, &event, 0);
	event->key = key;
	return 0;
}

static __always_inline void remove_call(struct event *event, bool end_was_seen)
{
	struct open_call *call = call_at(&event->key);

	if (call && call->child_owner)
		shadow__abandon_children(event);
	if (call)
		shadow__pop(event, end_was_seen);
}

static long running_step(UNUSED __u64 index, struct event **context)
{
	struct event *event = *context;
	struct open_call *call;

	event->key.level--;
	call = call_at(&event->key);
	event->steps = call && open_call__may_be_running(call, &event->walk, &event->vantage);
	return loop_result(event->steps);
}

/* Sets event->key to the innermost call of the vantage's owner that may be running, or to none. */
__noinline int shadow__find_running(struct event *event)
{
	if (!event)
		return false;
	event->key.image = event->walk.header.image;
	event->key.owner = event->vantage.owner.frame;
	event->key.level = open_calls__levels(event->key.image, event->key.owner);
	event->steps = false;
	bpf_loop(event->key.level, running_step, &event, 0);
	if (!event->steps)
		event->key.owner = 0;
	return event->steps;
}

static __always_inline void look_from_innermost_frame(struct event *event)
{
	struct python_walk *walk = &event->walk;

	read_object(&walk->text, walk->layout.frame_bytes, event->vantage.owner.frame);
	event->vantage.owner.code = object__u64(&walk->text, walk->layout.frame_code);
	event->vantage.owner.instruction = object__u64(&walk->text, walk->layout.frame_instruction);
}

static long try_owner(__u64 index, struct event **context)
{
	struct event *event = *context;

	event->vantage.owner = event->walk.owners[at_most((__u32)index + 1, MAX_OWNERS - 1)];
	return loop_result(shadow__find_running(event));
}

__noinline int shadow__find_parent_in_own_frame(struct event *event, struct thread_state *thread)
{
	bool has_calls;

	if (!event)
		return true;
	event->vantage.new_state = event->state;
	event->key.owner = 0;
	if (!event->walk.chain.frame) {
		has_calls = bare_stacks__find(&event->walk, thread, &event->vantage);
	} else {
		has_calls = open_calls__levels(event->walk.header.image, event->vantage.owner.frame);
		if (has_calls)
			look_from_innermost_frame(event);
	}
	event->owner = event->vantage.owner;
	event->own_frame_has_calls = has_calls;
	return (has_calls && shadow__find_running(event)) || !event->walk.chain.frame;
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
	if (walk->owner_count)
		event->owner = walk->owners[0];
	if (walk->owner_count > 1)
		bpf_loop(walk->owner_count - 1, try_owner, &event, 0);
	if (event->key.owner) {
		sample->python_depth = at_most(event->vantage.owner.python_callees, sample->python_depth);
		sample->python_end = CHAIN_COMPLETE;
	} else if (sample->python_end == CHAIN_COMPLETE && thread && thread->bare_stacks &&
		   bare_stacks__find(walk, thread, &event->vantage)) {
		shadow__find_running(event);
	}
	return 0;
}

static long ancestor_step(UNUSED __u64 index, struct event **context)
{
	struct event *event = *context;
	struct open_call *ancestor = call_at(&event->key);

	if (!ancestor)
		return LOOP_STOP;
	event->call.is_recursive = ancestor->function == event->call.function;
	event->key = ancestor->parent;
	return loop_result(event->call.is_recursive);
}

static __always_inline __u64 bloom_bit(__u64 function)
{
	return 1ull << function % 64;
}

static __always_inline void describe_call(struct event *event, const struct owner *own)
{
	struct python_walk *walk = &event->walk;
	struct open_call *call = &event->call;

	__builtin_memset(call, 0, sizeof(*call));
	call->code = event->code;
	call->state = event->state;
	call->stack_pointer = event->vantage.stack_pointer;
	call->owner_code = own->code;
	call->owner_instruction = own->instruction;
	call->parent = event->key;
	call->levels = 1;
	if (object__u32(&walk->code, walk->layout.code_flags) & GENERATOR_FLAGS)
		call->kind = CALL_GENERATOR;
	else if (call->state - call->stack_pointer >= MAX_FRAME_BYTES || read_pointer(&call->states, call->state))
		call->kind = CALL_FOREIGN;
}

/* Makes event->call the child of its parent, drops the calls that it proves to be over, and returns the parent's path.
 */
static __always_inline __u64 adopt(struct event *event)
{
	struct open_call *call = &event->call, *parent = call_at(&event->key);
	__u64 path = 0;

	call->depth = event->sample.record.python_depth + 1;
	if (parent) {
		if (parent->child_owner)
			shadow__abandon_children(event);
		call->depth += parent->depth;
		call->ancestors = parent->ancestors | bloom_bit(parent->function);
		call->outermost_began_ns = parent->outermost_began_ns;
		path = parent->path && call->depth <= MAX_CALL_PATH_DEPTH ? parent->path : PATH_CUT;
	}
	if (event->own_frame_has_calls && call->parent.owner != event->owner.frame) {
		event->key = (struct call_key){.image = event->walk.header.image, .owner = event->owner.frame};
		remove_call(event, false);
	}
	return path;
}

__noinline int shadow__note_recursion(struct event *event)
{
	if (!event || settings.tracing < TRACING_CALLS || !(event->call.ancestors & bloom_bit(event->call.function)))
		return 0;
	event->key = event->call.parent;
	bpf_loop(MAX_ANCESTORS, ancestor_step, &event, 0);
	return 0;
}

/* Puts event->call on its owner's stack. */
__noinline int shadow__push(struct event *event, struct thread_state *thread, __u64 owner)
{
	struct open_call *call, *other;
	struct call_key key;
	struct event *same;

	if (!event)
		return 0;
	call = &event->call;
	key = (struct call_key){.image = event->walk.header.image,
				.owner = owner,
				.level = call->parent.owner == owner ? call->parent.level + 1 : 0};
	if (!key.level)
		bare_stacks__begin(&event->walk, thread, call, owner);
	/* As late as it can be, to leave this program's own time out. */
	call->began_ns = call->seen_ns = bpf_ktime_get_ns();
	call->outermost_began_ns = call->outermost_began_ns ?: call->began_ns;
	/* 6.1 does not take a global function's argument for a map's value. */
	same = entry_of(&events, event->walk.slot - settings.cpus);
	if (!owner || !same || bpf_map_update_elem(&open_calls, &key, &same->call, BPF_ANY)) {
		count(COUNT_calls_untimed, 1);
		return 0;
	}
	other = call_at(&call->parent);
	if (other) {
		other->child_owner = owner;
		other->seen_ns = call->began_ns;
	}
	other = key.level ? open_calls__at(key.image, owner, 0) : NULL;
	if (other)
		other->levels = key.level + 1;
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
	describe_call(event, &event->owner);
	parent_path = adopt(event);
	if (!call_counts__find_path(event, python_code__memo(&event->walk, event->code)->id, parent_path)) {
		count(COUNT_events_lost, 1);
		return 0;
	}
	call_counts__begin(event);
	shadow__note_recursion(event);
	return shadow__push(event, thread, event->owner.frame);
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
	return call->code == event->code && (!call->highest_twin || event->state >= call->highest_twin + STATES_BYTES);
}

static long match_step(__u64 index, struct event **context)
{
	struct event *event = *context;
	struct open_call *call;

	if (index)
		event->key.level--;
	call = call_at(&event->key);
	event->steps = call && is_own_end(event, call);
	return loop_result(!call || event->steps);
}

/* Sets event->key to the call that the event ends. */
__noinline int shadow__find_ended(struct event *event)
{
	struct open_call *call;
	__u32 levels;

	if (!event)
		return false;
	event->key = (struct call_key){.image = event->walk.header.image, .owner = event->vantage.owner.frame};
	levels = open_calls__levels(event->key.image, event->key.owner);
	if (!levels)
		return false;
	event->key.level = levels - 1;
	bpf_loop(MAX_SKIPPED_CALLS, match_step, &event, 0);
	if (event->steps)
		return true;
	if (event->walk.chain.frame)
		look_from_innermost_frame(event);
	shadow__find_running(event);
	call = call_at(&event->key);
	return call && (is_own_end(event, call) || is_end_by_body(event, call));
}

__noinline int shadow__end_call(struct event *event, struct thread_state *thread)
{
	if (!event)
		return 0;
	event->vantage.ended_code = event->code;
	if ((event->vantage.owner.frame || bare_stacks__find(&event->walk, thread, &event->vantage)) &&
	    shadow__find_ended(event))
		remove_call(event, true);
	else if (identify_code(event))
		count(COUNT_events_unmatched, 1);
	return 0;
}
