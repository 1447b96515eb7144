/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Follows a thread's chain of frames outwards, and tells a whole chain from one that is being changed. */
#include "bpf/python/walk.h"

/* Each Python frame can bring an entry frame and a hidden one with it. */
#define MAX_STEPS (4 * MAX_PYTHON_FRAMES)

/* Where returns are guarded against speculation, a call costs as much as a step. */
#define STEPS_PER_CALL 8

/* From 3.14 a frame's reference to its code object has flags in these bits. */
#define REFERENCE_TAGS 3ull

/* No version has more than two kinds of entry frame. */
#define ENTRY_OWNERS 2

/* Not an enum chain_end: the chain goes on. */
#define CHAIN_GOES_ON (-1)

static __always_inline const void *in_window(const struct python_walk *walk, __u32 frame, __u32 offset)
{
	return &walk->window[(frame + offset) % WINDOW_BYTES];
}

static __always_inline void enter_chunk(struct python_walk *walk, __u64 chunk)
{
	struct frame_chain *chain = &walk->chain;
	struct object_copy *header = &walk->text;
	__u64 end = chain->frame + walk->layout.frame_bytes;

	chain->chunk = chain->chunk_end = chain->previous_chunk = 0;
	/* No chunk is smaller than the window, so a frame this near is in it, and one read fetches it and the header.
	 */
	if (chunk && chain->frame > chunk && end - chunk <= WINDOW_STRETCH_BYTES) {
		chain->window_start = chain->window_end = 0;
		if (!target_memory__read(&walk->memory, walk->window, at_most(end - chunk, WINDOW_STRETCH_BYTES),
					 chunk)) {
			header = (struct object_copy *)walk->window;
			chain->window_start = chunk;
			chain->window_end = end;
		}
	}
	if (!chunk || (header == &walk->text &&
		       python_walk__read_object(walk, header, walk->layout.chunk_size + sizeof(__u64), chunk)))
		return;
	chain->chunk = chunk;
	chain->chunk_end = chunk + object__u64(header, walk->layout.chunk_size);
	chain->previous_chunk = object__u64(header, walk->layout.chunk_previous);
}

static __always_inline bool is_in_chunk(const struct frame_chain *chain)
{
	return chain->frame >= chain->chunk && chain->frame < chain->chunk_end;
}

static __always_inline bool is_in_window(const struct python_walk *walk)
{
	const struct frame_chain *chain = &walk->chain;
	__u64 end = chain->frame + walk->layout.frame_bytes;

	return chain->frame >= chain->window_start && chain->frame < end && end <= chain->window_end;
}

/*
 * Brings the current frame into the window, and returns its place there or -1.
 *
 * From 3.11 frames lie side by side in the chunks of a data stack, callers at lower addresses, so one read fetches
 * a frame and all its callers in the chunk. Generators' frames and entry frames lie elsewhere.
 */
__noinline int python_frames__fetch(struct python_walk *walk)
{
	struct frame_chain *chain;
	__u64 start, end;

	if (!walk)
		return -1;
	chain = &walk->chain;
	end = chain->frame + walk->layout.frame_bytes;
	/* Once a chunk has been read down to its start, further frames of the data stack are in the one before it. */
	if (chain->chunk && chain->window_start == chain->chunk)
		enter_chunk(walk, chain->previous_chunk);
	if (is_in_window(walk))
		return (int)(chain->frame - chain->window_start);
	if (is_in_chunk(chain)) {
		start = end - chain->chunk > WINDOW_STRETCH_BYTES ? end - WINDOW_STRETCH_BYTES : chain->chunk;
		if (!target_memory__read(&walk->memory, walk->window, at_most(end - start, WINDOW_STRETCH_BYTES),
					 start)) {
			chain->window_start = start;
			chain->window_end = end;
			return (int)(chain->frame - start);
		}
		/* A page in between is not in memory. The frames themselves may still be. */
		chain->chunk = chain->chunk_end = chain->window_start = chain->window_end = 0;
	}
	if (target_memory__read(&walk->memory, &walk->window[WINDOW_STRETCH_BYTES],
				at_most(walk->layout.frame_bytes, FRAME_BYTES), chain->frame))
		return -1;
	return WINDOW_STRETCH_BYTES;
}

static __always_inline void anchor_last_frame(struct sample_buffer *sample, __u64 address)
{
	struct python_frame *last;

	if (!sample->record.python_depth)
		return;
	last = sample__python_frame(sample, sample->record.python_depth - 1);
	if (!last->anchor)
		last->anchor = address | 1;
}

/*
 * Nuitka links frames into the chain for its compiled functions. They never move on from their first instruction, and
 * have no function object from 3.11, and no bytecode before that.
 */
static __always_inline bool is_compiled(const struct python_walk *walk, __u32 frame, __u64 code)
{
	const struct python_layout *layout = &walk->layout;
	__u64 bytecode, size;

	if (layout->frame_function != ABSENT)
		return !(*(unaligned_u64 *)in_window(walk, frame, layout->frame_function) & ~REFERENCE_TAGS) &&
		       *(__u8 *)in_window(walk, frame, layout->frame_owner) == layout->owner_generator;
	return (__s32) * (unaligned_u32 *)in_window(walk, frame, layout->frame_index) < 0 &&
	       !target_memory__read_word(&walk->memory, &bytecode, code + layout->code_bytecode_object) &&
	       !target_memory__read_word(&walk->memory, &size, bytecode + layout->object_size) && !size;
}

/*
 * CPython hides a call that is still being set up, and the phantom frame that 3.13 puts under __init__, whose first
 * traceable instruction lies beyond its end. Under the JIT the innermost frame can seem to be at its start for long.
 */
static __always_inline bool is_hidden(const struct python_walk *walk, const struct sample_buffer *sample, __u32 frame,
				      const struct code_memo *code, __s64 offset)
{
	if (offset >= code->first_traceable ||
	    *(__u8 *)in_window(walk, frame, walk->layout.frame_owner) == walk->layout.owner_generator)
		return false;
	return !walk->chain.jit_is_in_use || sample->record.python_depth ||
	       code->first_traceable >= code->bytecode_bytes;
}

/* Appends the frame at this place in the window to the sample, unless CPython itself would hide it. */
static __always_inline int append(struct python_walk *walk, struct sample_buffer *sample, __u32 frame)
{
	const struct python_layout *layout = &walk->layout;
	struct code_memo *code;
	__u64 address, bytecode;
	__s64 offset;
	__u32 anchor = 0;

	address = *(unaligned_u64 *)in_window(walk, frame, layout->frame_code) & ~REFERENCE_TAGS;
	code = python_code__memo(walk, address);
	if (code->epoch != walk->epoch || code->address != address) {
		int end;

		walk->globals = *(unaligned_u64 *)in_window(walk, frame, layout->frame_globals);
		end = python_code__identify(walk, address);
		if (end != CHAIN_COMPLETE)
			return end;
	}

	walk->chain.is_suspended = false;
	if (is_compiled(walk, frame, address)) {
		offset = OFFSET_UNKNOWN;
		walk->chain.may_end = true;
		if (!*(unaligned_u64 *)in_window(walk, frame, layout->frame_previous))
			anchor = ANCHOR_AT_ROOT;
	} else if (layout->frame_index != ABSENT) {
		offset = (__s64)(__s32) * (unaligned_u32 *)in_window(walk, frame, layout->frame_index) *
			 layout->index_unit;
		anchor = ANCHOR_BY_COUNT;
		walk->chain.may_end = true;
		walk->chain.is_suspended = layout->frame_is_running != ABSENT && offset >= 0 &&
					   !*(__u8 *)in_window(walk, frame, layout->frame_is_running);
	} else {
		__u32 copy = 0;

		bytecode = address + layout->code_bytecode;
		if (layout->frame_bytecode_copy != ABSENT)
			copy = *(unaligned_u32 *)in_window(walk, frame, layout->frame_bytecode_copy);
		/* The array moves when it grows. */
		if (copy &&
		    (target_memory__read_word(&walk->memory, &bytecode, address + layout->code_bytecode_copies) ||
		     target_memory__read_word(&walk->memory, &bytecode,
					      bytecode + layout->copies_entries + copy * sizeof(__u64))))
			return CHAIN_UNREADABLE;
		offset = (__s64)(*(unaligned_u64 *)in_window(walk, frame, layout->frame_instruction) - bytecode);
		if (offset < -CODE_UNIT_BYTES || offset >= code->bytecode_bytes)
			return CHAIN_BAD_FRAME;
		if (is_hidden(walk, sample, frame, code, offset))
			return CHAIN_GOES_ON;
		/* A trace of 3.13's JIT also runs the functions that it calls, so it may have begun in any of these. */
		if (code->has_executors && !walk->chain.has_left_eval)
			walk->chain.runs_in_jit = true;
	}

	if (sample->record.python_depth >= MAX_PYTHON_FRAMES)
		return CHAIN_TRUNCATED;
	if (settings.tracing)
		walk->chain.hash = mix(walk->chain.hash + (__u32)offset, code->id);
	*sample__python_frame(sample, sample->record.python_depth++) =
		(struct python_frame){.code = code->id, .offset = (__s32)offset, .anchor = anchor};
	return CHAIN_GOES_ON;
}

/*
 * 3.11 has no entry frames. It flags the first frame of each call of the eval loop instead, and keeps a second chain
 * of those calls on the C stack. Moves on along that if the two agree on the caller.
 */
static __always_inline bool leave_cframe(struct python_walk *walk, __u64 caller)
{
	__u64 outer, expected;

	if (target_memory__read_word(&walk->memory, &outer, walk->chain.cframe + walk->layout.cframe_previous) ||
	    target_memory__read_word(&walk->memory, &expected, outer + walk->layout.cframe_frame) || expected != caller)
		return false;
	walk->chain.cframe = outer;
	return true;
}

/* Brent's method: the landmark moves on after 1, 2, 4... steps, so it lands in any cycle and is met again. */
static __always_inline bool closes_cycle(struct frame_chain *chain)
{
	if (chain->frame == chain->landmark)
		return true;
	chain->steps++;
	if (!(chain->steps & (chain->steps - 1)))
		chain->landmark = chain->frame;
	return false;
}

static __always_inline void note_owner(struct python_walk *walk, const struct sample_buffer *sample, __u32 frame)
{
	if (walk->owner_count < MAX_OWNERS)
		walk->owners[at_most(walk->owner_count++, MAX_OWNERS - 1)] = (struct owner){
			.frame = walk->chain.frame,
			.code = *(unaligned_u64 *)in_window(walk, frame, walk->layout.frame_code),
			.instruction = *(unaligned_u64 *)in_window(walk, frame, walk->layout.frame_instruction),
			.python_callees = sample->record.python_depth,
			.callees_hash = walk->chain.hash,
		};
}

static __always_inline int take_step(struct python_walk *walk, struct sample_buffer *sample)
{
	const struct python_layout *layout = &walk->layout;
	struct frame_chain *chain = &walk->chain;
	__u64 caller;
	__u8 owner;
	int frame, end;

	/*
	 * On 3.9, throw() makes the generator that it passes through the caller, and gives that one none. It
	 * is not running, so it shares its callee's place among the native frames.
	 */
	if (!chain->frame && chain->is_suspended && sample->record.python_depth > 1) {
		sample__python_frame(sample, sample->record.python_depth - 2)->anchor = 0;
		return CHAIN_LACKS_CALLERS;
	}
	/* A greenlet's chain ends at NULL even where there is a sentinel. */
	if (!chain->frame || chain->frame == chain->sentinel)
		return chain->may_end ? CHAIN_COMPLETE : CHAIN_CUT;
	if (closes_cycle(chain))
		return CHAIN_CYCLE;
	frame = is_in_window(walk) ? (int)(chain->frame - chain->window_start) : python_frames__fetch(walk);
	if (frame < 0)
		return CHAIN_UNREADABLE;
	caller = *(unaligned_u64 *)in_window(walk, frame, layout->frame_previous);
	owner = *(__u8 *)in_window(walk, frame, layout->frame_owner);
	if (settings.tracing && (chain->may_end || !walk->owner_count))
		note_owner(walk, sample, frame);

	if (layout->owner_entry != ABSENT && owner >= layout->owner_entry) {
		if (owner >= layout->owner_entry + ENTRY_OWNERS)
			return CHAIN_BAD_FRAME;
		/* 3.12 shows an entry frame before it has set its caller. Only the innermost can be that new. */
		if (chain->cframe && !leave_cframe(walk, caller))
			return CHAIN_CUT;
		chain->cframe = 0;
		anchor_last_frame(sample, chain->frame);
		chain->may_end = chain->has_left_eval = true;
		chain->frame = caller;
		return CHAIN_GOES_ON;
	}

	/* A yield clears the generator's link to its caller before the thread's state moves off the generator. */
	chain->may_end = false;
	end = append(walk, sample, frame);
	if (end != CHAIN_GOES_ON)
		return end;
	if (layout->frame_is_entry != ABSENT && *(__u8 *)in_window(walk, frame, layout->frame_is_entry)) {
		__u64 cframe = chain->cframe;

		chain->may_end = leave_cframe(walk, caller);
		if (chain->may_end)
			anchor_last_frame(sample, cframe);
		/* throw() links in the generators that it passes through, flag and all, without running them. */
		else if (owner != layout->owner_generator)
			return CHAIN_CUT;
	}
	chain->frame = caller;
	return CHAIN_GOES_ON;
}

__noinline int python_frames__steps(struct python_walk *walk, struct sample_buffer *sample)
{
	int end = walk && sample ? CHAIN_GOES_ON : CHAIN_UNREADABLE;

#pragma GCC unroll 1
	for (int i = 0; i < STEPS_PER_CALL && end == CHAIN_GOES_ON; i++)
		end = take_step(walk, sample);
	return end;
}

struct loop {
	struct python_walk *walk;
	struct sample_buffer *sample;
};

static long step(UNUSED __u64 index, struct loop *loop)
{
	int end = python_frames__steps(loop->walk, loop->sample);

	if (end == CHAIN_GOES_ON)
		return LOOP_ON;
	loop->sample->record.python_end = end;
	return LOOP_STOP;
}

/* For the state in walk->thread. */
__noinline int python_frames__begin_chain(struct python_walk *walk)
{
	const struct python_layout *layout;
	__u64 interpreter, id = 0, executors = 0;
	__u32 epoch = 0;

	if (!walk)
		return 0;
	layout = &walk->layout;
	interpreter = object__u64(&walk->thread, layout->thread_interpreter);
	walk->chain = (struct frame_chain){.frame = walk->chain.frame, .hash = walk->chain.hash};
	if (layout->thread_cframe != ABSENT)
		walk->chain.cframe = object__u64(&walk->thread, layout->thread_cframe);
	if (layout->thread_sentinel != ABSENT)
		walk->chain.sentinel = object__u64(&walk->thread, layout->thread_sentinel);
	if (layout->thread_chunk != ABSENT)
		enter_chunk(walk, object__u64(&walk->thread, layout->thread_chunk));
	if (layout->thread_executor != ABSENT)
		walk->chain.runs_in_jit = object__u64(&walk->thread, layout->thread_executor) != 0;
	else if (layout->interpreter_executors != ABSENT)
		target_memory__read_word(&walk->memory, &executors,
					 interpreter + layout->interpreter_executors * sizeof(__u64));
	walk->chain.jit_is_in_use = walk->chain.runs_in_jit || executors;

	/* Each interpreter numbers its code objects from the start, and may get the memory of one that is gone. */
	if (layout->code_version != ABSENT && interpreter != walk->main_interpreter &&
	    !target_memory__read_word(&walk->memory, &id, interpreter + layout->interpreter_id) && !id)
		walk->main_interpreter = interpreter;
	walk->interpreter_key = id;
	/* A count that has run out stays at 0. A code object can get an executor without a change of the count. */
	if (layout->interpreter_code_epoch != ABSENT && !executors &&
	    !target_memory__read(&walk->memory, &epoch, sizeof(epoch), interpreter + layout->interpreter_code_epoch) &&
	    epoch)
		walk->epoch =
			mix(mix(mix(settings.seed, walk->header.image), id), codes_forgotten_by(walk) << 32 | epoch);
	else
		walk->epoch = ++walk->serial;
	return 0;
}

static __always_inline void follow_chain(struct python_walk *walk, struct sample_buffer *sample)
{
	struct loop loop = {.walk = walk, .sample = sample};

	python_frames__begin_chain(walk);
	sample->record.python_end = CHAIN_TRUNCATED;
	bpf_loop(MAX_STEPS / STEPS_PER_CALL, step, &loop, 0);
}

__noinline int python_frames__follow(struct python_walk *walk, struct sample_buffer *sample)
{
	struct sample_record *record;
	__u64 state;

	if (!walk || !sample)
		return 0;
	record = &sample->record;
	record->python_depth = walk->kept_frames;
	walk->chain.hash = 0;
	follow_chain(walk, sample);
	/* The JIT stores a frame's position only before code that can look at it, such as any that releases the GIL. */
	if (walk->chain.runs_in_jit && record->python_depth && !walk->kept_frames && record->holds_gil)
		sample__python_frame(sample, 0)->offset = OFFSET_UNKNOWN;

	state = walk->state;
	if (record->python_end == CHAIN_COMPLETE && walk->caller_state) {
		if (python_thread__enter(walk, walk->caller_state))
			follow_chain(walk, sample);
		python_thread__enter(walk, state);
	}
	if (record->python_end == CHAIN_COMPLETE && walk->lacks_callers)
		record->python_end = CHAIN_LACKS_CALLERS;

	/* There is no telling where the cycle began. Only the innermost frame is certain. */
	if (record->python_end == CHAIN_CYCLE && record->python_depth)
		record->python_depth = 1;
	return 0;
}
