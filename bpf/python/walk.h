/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The Python walker: from a thread to its frames. It has four stages, a file each.
 *
 *   python_thread.bpf.c   finds the thread's state
 *   python_frames.bpf.c   follows the chain of frames from there
 *   python_code.bpf.c     gives each frame's code object an id, and copies out those that are new
 *   python_gil.bpf.c      tells whether the thread holds the GIL, or waits for it
 *
 * A read of the target's memory costs about the same whatever its size, so each stage makes as few as it can. All
 * that is read is untrusted, and may be half written: the tick can come between any two instructions.
 */
#pragma once

#include "bpf/sample.h"

/* Holds a stretch of the data stack, and at its end one frame that lies elsewhere. */
#define WINDOW_BYTES 16384
#define WINDOW_STRETCH_BYTES (WINDOW_BYTES - FRAME_BYTES)

#define MAX_OWNERS 128
#define CODE_MEMOS 2048
#define CODE_MEMO_WAYS 8
#define CODE_UNIT_BYTES 2

/* One read fetches this much of a name or line table that is being hashed. */
#define HASH_BUFFER_BYTES 2048

/* Spares the next tick of the same thread the search for its state. */
struct thread_memo {
	__u64 image;
	__u64 state;
	__u64 main_interpreter;
	__u64 searched_serial; /* every other state up to this one is in use by another thread */
};

/* What frames need of a code object. It spares a second read for as long as the walks have the same epoch. */
struct code_memo {
	__u64 epoch;
	__u64 address;
	__u64 id;
	__s32 bytecode_bytes;
	__s32 first_traceable;
	__u32 has_executors;
};

struct thread_search {
	__u64 interpreter; /* the one whose list is being followed */
	__u64 next_interpreter;
	__u64 next_state;
	__u64 running; /* the state that holds the GIL, where the layout tells */
	__u64 stop_serial;
	__u64 newest_serial;
	__u64 oldest_idle_serial;
	__u64 idle_state;      /* one of the thread's that has no frames */
	__u64 innermost_state; /* of the thread's states that have frames */
	__u64 innermost_position;
	__u64 outer_state; /* another of them */
	__u64 landmark;    /* a state or interpreter that was passed */
	__u32 active_states;
	__u32 steps;
	__u32 visited;
	__u32 scanned_pages;
	__u32 single_interpreter;
	__u32 finished;
};

/*
 * Where a loop over a long stretch of memory has got to. In a register, the verifier of Linux 6.12 would follow each of
 * its possible values, and run out of its budget.
 */
struct unread {
	__u64 address;
	__u64 size;
};

struct frame_chain {
	__u64 frame;
	__u64 cframe;
	__u64 chunk;
	__u64 chunk_end;
	__u64 previous_chunk;
	__u64 window_start;
	__u64 window_end;
	__u64 sentinel;
	__u64 landmark; /* meeting this frame again means a cycle */
	__u64 hash;     /* of the frames so far; only while tracing */
	__u32 steps;
	__u32 may_end;
	__u32 is_suspended;  /* the last frame is a generator's that is not running */
	__u32 has_left_eval; /* the chain has passed the innermost call of the eval loop */
	__u32 jit_is_in_use; /* by the interpreter */
	__u32 runs_in_jit;   /* the innermost frame does, or may */
};

/* A frame that has called C, and so may have called Cython: the innermost, or one behind an entry frame. */
struct owner {
	__u64 frame;
	__u64 code;
	__u64 instruction;
	__u64 python_callees;
	__u64 callees_hash;
};

/* The ids of code objects that have been sent to user space. */
struct code_set {
	__u64 ids[CODE_WAYS];
	__u64 evictions;
};

struct code_buffer {
	struct code_record record;
	__u8 bytes[MAX_CODE_BYTES];
};

struct python_walk {
	struct target_memory memory;
	__u64 serial;
	__u64 epoch;                 /* stays the same only while no address can have become another code object's */
	struct record_header header; /* says whose thread this is */
	__u64 runtime;
	__u64 pthread;
	__u64 state;        /* the thread's, of which `thread` is then a copy; or 0 */
	__u64 caller_state; /* the state whose innermost frame entered that one's interpreter, or 0 */
	__u64 stack_pointer;
	__u64 code_type;
	__u64 main_interpreter; /* of the last walk's process. Unlike the others it keeps its address and id. */
	__u64 interpreter_key;  /* tells apart the interpreters of one process */
	__u64 hashed_file;      /* the file name that was hashed last, and the result */
	__u64 file_hash;
	__u64 hash;    /* of the texts that have been hashed since it was set */
	__u64 globals; /* of the frame whose code object is being identified */
	__u32 hashed_line_bytes;
	__u32 lacks_callers; /* the thread has further states with frames, in an order that is not known */
	__u32 slot;          /* of code_buffers: for a tick its CPU's number, and higher ones for the uprobes */
	__u32 owner_count;   /* only while tracing */
	__u32 interpreter;   /* the id of the file that `runtime` and `layout` belong to */
	__u32 kept_frames;   /* the sample's innermost frames, which belong to the other interpreter */
	__u32 runtime_is_indirect;
	__u32 found_no_runtime;
	struct python_layout layout;
	struct thread_memo no_memo; /* for a thread that has none */
	struct unread unread;
	struct thread_search search;
	struct frame_chain chain;
	struct object_copy thread;
	struct object_copy code;
	union {
		struct object_copy text;
		__u8 hashed[HASH_BUFFER_BYTES + OBJECT_BYTES];
	};
	struct code_memo codes[CODE_MEMOS];
	struct owner owners[MAX_OWNERS];
	__u8 window[WINDOW_BYTES + sizeof(__u64)] __attribute__((aligned(8)));
#ifndef __bpf__
	/* BPF keeps these in maps, which all its walks share. */
	__u64 codes_forgotten;
	struct code_set known_codes;
	struct code_buffer code_buffer;
#endif
};

static __always_inline long python_walk__read_object(const struct python_walk *walk, struct object_copy *copy,
						     __u32 size, __u64 address)
{
	return target_memory__read(&walk->memory, copy->bytes, at_most(size, OBJECT_BYTES), address);
}

/* Makes the walk one of the process's first interpreter, or of its second. */
int python_walk__use(struct python_walk *walk, const struct process_state *process, __u32 is_second);

/*
 * Whether the process has a second interpreter with a runtime of its own. A library can bring along a libpython, of any
 * version, whose symbols the loader then binds to the first interpreter's. That copy runs nothing.
 */
int python_walk__has_second(struct python_walk *walk, const struct process_state *process);

static __always_inline void python_walk__begin(struct python_walk *walk, const struct process_state *process,
					       const struct record_header *header, __u64 pthread, __u64 stack_pointer)
{
	walk->epoch = ++walk->serial;
	if (walk->header.image != header->image)
		walk->main_interpreter = 0;
	walk->header = *header;
	python_walk__use(walk, process, false);
	walk->kept_frames = 0;
	walk->pthread = pthread;
	walk->stack_pointer = stack_pointer;
	walk->state = 0;
	walk->hashed_file = 0;
	walk->globals = 0;
	walk->hashed_line_bytes = 0;
	walk->owner_count = 0;
	walk->found_no_runtime = false;
}

enum thread_result {
	THREAD_RUNS_PYTHON, /* walk->thread is a copy of its state, and walk->chain.frame its innermost frame */
	THREAD_RUNS_NO_PYTHON,
	THREAD_UNKNOWN,
};

int python_thread__find(struct python_walk *walk, struct thread_memo *memo);

/* Makes that state the one in walk->thread, and its innermost frame walk->chain.frame. Returns whether it has one. */
int python_thread__enter(struct python_walk *walk, __u64 state);

/*
 * For a thread that was found to run Python: fills in the sample's Python frames, their number and how the chain
 * ended. It takes six of the eight nested calls that the verifier allows, so only a program itself can call it.
 */
int python_frames__follow(struct python_walk *walk, struct sample_buffer *sample);

/* `memo` may be NULL. Returns an enum thread_result. */
static __always_inline int python_walk__find_thread(struct python_walk *walk, struct thread_memo *memo,
						    struct sample_buffer *sample)
{
	int found;

	walk->no_memo.image = 0;
	found = python_thread__find(walk, memo ? memo : &walk->no_memo);
	if (found == THREAD_UNKNOWN)
		sample->record.python_end = CHAIN_THREAD_LIST;
	return found;
}

/* `futex` is the address that the thread is waiting on, or 0. */
int python_gil__note(struct python_walk *walk, struct sample_buffer *sample, __u64 futex);

/* Adds the thread's frames in the interpreter that is in use. */
static __always_inline void python_walk__add_frames(struct python_walk *walk, struct thread_memo *memo,
						    struct sample_buffer *sample, __u64 futex)
{
	int found = python_walk__find_thread(walk, memo, sample);

	if (!walk->kept_frames)
		python_gil__note(walk, sample, futex);
	if (found != THREAD_RUNS_PYTHON)
		return;
	python_frames__follow(walk, sample);
	walk->kept_frames = sample->record.python_depth;
	/* The remembered state may have been freed, and its memory reused. */
	if (memo && sample->record.python_end > CHAIN_TRUNCATED)
		memo->image = 0;
}

/* All of it, for a sample that was just begun. With two interpreters, the inner one's frames come first. */
static __always_inline void python_walk__run(struct python_walk *walk, struct process_state *process,
					     struct thread_memo *memo, struct sample_buffer *sample, __u64 futex)
{
	sample->record.pthread = walk->pthread;
	if (process->second.text && !process->second.is_outer && python_walk__has_second(walk, process)) {
		python_walk__use(walk, process, true);
		python_walk__add_frames(walk, NULL, sample, futex);
		if (sample->record.python_end != CHAIN_COMPLETE)
			return;
		python_walk__use(walk, process, false);
	}
	python_walk__add_frames(walk, memo, sample, futex);
	process->code_type = walk->code_type;
	if (process->second.text && process->second.is_outer && sample->record.python_end == CHAIN_COMPLETE &&
	    python_walk__has_second(walk, process)) {
		python_walk__use(walk, process, true);
		python_walk__add_frames(walk, NULL, sample, futex);
	}
}

/* Counts the times that user space lost or missed a code object, which must then be sent again. */
#ifdef __bpf__
extern __u64 codes_forgotten;
#define codes_forgotten_by(walk) codes_forgotten
#else
#define codes_forgotten_by(walk) ((walk)->codes_forgotten)
#endif

/*
 * The memo that has this address, or else the one that is to get it. With only one place for each, the code objects of
 * a deep stack would push each other out on every tick.
 */
static __always_inline struct code_memo *python_code__memo(struct python_walk *walk, __u64 address)
{
	__u32 home = mix(walk->header.image, address) / (~0ull / CODE_MEMOS + 1), way;

	for (way = 0; way < CODE_MEMO_WAYS; way++) {
		const struct code_memo *memo = &walk->codes[at_most(home ^ way, CODE_MEMOS - 1)];

		if (memo->epoch != walk->epoch || memo->address == address)
			break;
	}
	return &walk->codes[at_most(home ^ way % CODE_MEMO_WAYS, CODE_MEMOS - 1)];
}

/* Fills in the memo for this address. Returns CHAIN_COMPLETE, or what is wrong with the object. */
int python_code__identify(struct python_walk *walk, __u64 address);

/* Of the code object that was identified last: a hash of its name, file and first line, whatever the process. */
int python_code__hash_origin(struct python_walk *walk, __u64 *hash);
