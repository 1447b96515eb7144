/* SPDX-License-Identifier: MIT */
#include "stack/open_calls.h"

#include <string.h>

#include "cython/symbol.h"
#include "profile/unnamed.h"

struct merge {
	const struct profile *profile;
	const struct raw_stack *raw;
	struct named_frames *frames;
	unsigned next; /* all calls that were merged so far are before this frame */
};

static const struct function *function_of(const struct merge *merge, uint32_t frame)
{
	return profile__function(merge->profile, profile__frame(merge->profile, frame)->function);
}

/* Finds the native frame that contains the call's stack address. The subtractions wrap, so low halves are enough. */
static uint32_t host_of(const struct raw_stack *raw, const struct cython_frame *call)
{
	for (unsigned i = 0; i + 1 < raw->sample->native_depth; i++) {
		const struct native_frame *frame = &raw->native[i];

		if (!frame->is_signal &&
		    call->stack_address - frame->stack_pointer < frame[1].stack_pointer - frame->stack_pointer)
			return i;
	}
	return NOT_NATIVE;
}

/* A traced name may lack its class, or end in the types of a fused function. */
static bool is_same(const struct function *native, const struct function *traced)
{
	g_autofree char *name = g_strndup(traced->name, strcspn(traced->name, "["));

	return native->kind == KIND_CYTHON &&
	       (strcmp(native->name, name) == 0 || strcmp(cython_name__of_code(native->name), name) == 0);
}

static bool is_in_same_native_run(const struct merge *merge, unsigned index, const struct cython_frame *call)
{
	return index < merge->frames->count && !merge->frames->of[index].is_python &&
	       merge->frames->of[index].python_callees == call->python_callees;
}

static bool is_beyond(const struct merge *merge, unsigned index, uint32_t host)
{
	return merge->frames->of[index].native != NOT_NATIVE && merge->frames->of[index].native > host;
}

/* If a native frame already shows the call, moves past that frame and returns true. */
static bool skip_if_shown(struct merge *merge, const struct cython_frame *call, uint32_t host, uint32_t frame)
{
	for (unsigned i = merge->next; is_in_same_native_run(merge, i, call); i++) {
		if (call->is_in_frame && is_beyond(merge, i, host))
			break;
		if (is_same(function_of(merge, merge->frames->of[i].frame), function_of(merge, frame))) {
			merge->next = i + 1;
			return true;
		}
	}
	return false;
}

static void move_rest(struct merge *merge, unsigned from, unsigned to)
{
	unsigned rest = merge->frames->count - from;

	g_assert(to + rest <= G_N_ELEMENTS(merge->frames->of));
	memmove(&merge->frames->of[to], &merge->frames->of[from], rest * sizeof(struct named_frame));
	merge->frames->count = to + rest;
}

/*
 * Where unwinding stopped early, the last native frame has no known end, and so host_of() finds no call in it. If that
 * frame shows one of the call's callers, the call was inlined there.
 */
static bool last_frame_shows_caller(const struct merge *merge, const struct named_frame *frame,
				    const struct cython_frame *call)
{
	const struct raw_stack *raw = merge->raw;

	for (size_t i = call - raw->cython + 1;
	     frame->native + 1 == raw->sample->native_depth && i < raw->sample->cython_depth; i++) {
		if (raw->cython[i].python_callees == call->python_callees &&
		    is_same(function_of(merge, frame->frame), function_of(merge, raw->cython_frames[i])))
			return true;
	}
	return false;
}

/* The function was either inlined into its host, or is the host itself, which it replaces if that has no name. */
static void insert(struct merge *merge, const struct cython_frame *call, uint32_t host, uint32_t frame)
{
	struct named_frame added = {.frame = frame, .python_callees = call->python_callees, .native = NOT_NATIVE};

	while (is_in_same_native_run(merge, merge->next, call)) {
		const struct named_frame *next = &merge->frames->of[merge->next];
		const struct function *function = function_of(merge, next->frame);

		if (is_beyond(merge, merge->next, host) ||
		    (function->kind == KIND_CYTHON &&
		     (host == NOT_NATIVE ? last_frame_shows_caller(merge, next, call) : next->native == host)))
			break;
		if (next->native == host && call->is_in_frame && function__is_unnamed(function))
			move_rest(merge, merge->next + 1, merge->next);
		else
			merge->next++;
	}
	move_rest(merge, merge->next, merge->next + 1);
	merge->frames->of[merge->next++] = added;
}

void open_calls__merge(const struct stack_namer *namer, const struct raw_stack *raw, struct named_frames *frames)
{
	struct merge merge = {.profile = namer->profile, .raw = raw, .frames = frames};

	for (const struct cython_frame *call = raw->cython; call < raw->cython + raw->sample->cython_depth; call++) {
		uint32_t frame = raw->cython_frames[call - raw->cython], host = host_of(raw, call);

		while (merge.next < frames->count && merge.frames->of[merge.next].python_callees < call->python_callees)
			merge.next++;
		if (!skip_if_shown(&merge, call, host, frame))
			insert(&merge, call, host, frame);
	}
}
