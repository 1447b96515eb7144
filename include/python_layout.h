/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Where one version of CPython keeps what the walker reads. The walker never asks which version it is on, only
 * whether a field is present. tools/layouts.py fills in the values from each version's own headers.
 */
#pragma once

#include <linux/types.h>

#define ABSENT 0xffff

/* The most that is read of one thread state, code object or string, and of one frame. */
#define OBJECT_BYTES 512
#define FRAME_BYTES 128

/* Byte offsets, unless the comment says otherwise. */
#define PYTHON_LAYOUT_FIELDS(X)                                                                                   \
	X(runtime_interpreters) /* head of the list of interpreters */                                            \
	X(runtime_running)      /* the state that holds the GIL; only where nothing better tells states apart */  \
	X(runtime_gil)          /* where all interpreters share one; otherwise */                                 \
	X(interpreter_gil)      /* a pointer to it */                                                             \
	X(gil_bytes)            /* size, which takes in its mutexes and condition variables */                    \
	X(gil_holder)           /* the state that took it last */                                                 \
	X(gil_is_locked)                                                                                          \
	X(interpreter_next)                                                                                       \
	X(interpreter_threads) /* head of the list of thread states, newest first */                              \
	X(interpreter_id)                                                                                         \
	X(interpreter_bytes)      /* size, of which only the low 16 bits */                                       \
	X(interpreter_code_epoch) /* 32 bits that change before one code object can take another's address */     \
	X(interpreter_executors)  /* in words: the JIT's list of traces, where there is no thread_executor */     \
	X(thread_bytes)           /* size: how much of a thread state covers the fields below */                  \
	X(thread_next)                                                                                            \
	X(thread_interpreter)                                                                                     \
	X(thread_owner)       /* pthread_self() of the thread */                                                  \
	X(thread_serial)      /* counts up within an interpreter */                                               \
	X(thread_frame)       /* absent where the C frame holds it */                                             \
	X(thread_sentinel)    /* pointer to the frame that stands for an empty chain */                           \
	X(thread_cframe)      /* pointer to a record on the C stack of the innermost call of the eval loop */     \
	X(thread_root_cframe) /* the record in use outside the eval loop */                                       \
	X(thread_chunk)       /* the newest chunk of the data stack, which holds the frames */                    \
	X(thread_executor)    /* the trace of the JIT that the innermost frame is running */                      \
	X(thread_status)                                                                                          \
	X(thread_holds_gil)   /* absent where only the GIL itself tells */                                        \
	X(holds_gil_bit)      /* bit */                                                                           \
	X(thread_switches)    /* counts changes of context, which every switch between greenlets is */            \
	X(status_current_bit) /* bit: of a thread's states, this is the one it entered last */                    \
	X(cframe_frame)                                                                                           \
	X(cframe_previous)                                                                                        \
	X(chunk_previous)                                                                                         \
	X(chunk_size)                                                                                             \
	X(frame_bytes) /* size */                                                                                 \
	X(frame_previous)                                                                                         \
	X(frame_code)                                                                                             \
	X(frame_globals)                                                                                          \
	X(frame_function)                                                                                         \
	X(frame_is_running)  /* a byte; only where throw() leaves a suspended frame without a caller */           \
	X(frame_instruction) /* a pointer into the bytecode, or else */                                           \
	X(frame_index)       /* an int that counts */                                                             \
	X(index_unit)        /* size: this many bytes of it */                                                    \
	X(frame_owner)                                                                                            \
	X(owner_generator)     /* value */                                                                        \
	X(owner_entry)         /* value: from here up, a frame only marks a call of the eval loop */              \
	X(frame_is_entry)      /* where there are no such frames: the first frame of a call of the eval loop */   \
	X(frame_bytecode_copy) /* free-threaded: which of the code object's copies of its bytecode runs */        \
	X(code_bytes)          /* size */                                                                         \
	X(code_name)                                                                                              \
	X(code_qualified_name) /* the same as the name where there is none */                                     \
	X(code_file)                                                                                              \
	X(code_lines)                                                                                             \
	X(code_first_line)                                                                                        \
	X(code_flags)                                                                                             \
	X(code_version)         /* differs between code objects that get the same address in turn */              \
	X(code_first_traceable) /* CPython hides a frame until it has reached this instruction */                 \
	X(code_executors)       /* the JIT's traces that start in this code; only beside interpreter_executors */ \
	X(code_bytecode_object) /* where the bytecode is a bytes object; otherwise */                             \
	X(code_bytecode)                                                                                          \
	X(code_bytecode_copies)                                                                                   \
	X(copies_entries)                                                                                         \
	X(object_references)                                                                                      \
	X(object_shared_references) /* free-threaded: those of other threads than the one that made it */         \
	X(object_type)                                                                                            \
	X(object_size)                                                                                            \
	X(type_name)                                                                                              \
	X(bytes_data)                                                                                             \
	X(string_length)                                                                                          \
	X(string_state)                                                                                           \
	X(state_kind_bit)    /* bit: the lowest of three that give the bytes per character */                     \
	X(state_compact_bit) /* bit: the characters follow the header */                                          \
	X(state_ascii_bit)   /* bit: and the header is the short one */                                           \
	X(string_ascii_data)                                                                                      \
	X(string_compact_data)                                                                                    \
	X(string_data_pointer)                                                                                    \
	X(interpreter_main_thread) /* from here on: for asking a process to run a script */                       \
	X(interpreter_allows_scripts)                                                                             \
	X(thread_eval_breaker)                                                                                    \
	X(thread_request)                                                                                         \
	X(request_is_pending)                                                                                     \
	X(request_path)                                                                                           \
	X(request_path_bytes) /* size */

struct python_layout {
#define X(field) __u16 field;
	PYTHON_LAYOUT_FIELDS(X)
#undef X
};

/* Fields of an object that was copied into a buffer of this size. The mask is what convinces the BPF verifier. */
struct object_copy {
	/* Indexing the words, instead of casting the bytes, lets the BPF compiler load each with one instruction. */
	union {
		__u8 bytes[OBJECT_BYTES + sizeof(__u64)];
		__u64 words[OBJECT_BYTES / sizeof(__u64)];
		__u32 half_words[OBJECT_BYTES / sizeof(__u32)];
	};
};

static inline __attribute__((always_inline)) __u64 object__u64(const struct object_copy *object, __u32 offset)
{
	return object->words[offset % OBJECT_BYTES / sizeof(__u64)];
}

static inline __attribute__((always_inline)) __u32 object__u32(const struct object_copy *object, __u32 offset)
{
	return object->half_words[offset % OBJECT_BYTES / sizeof(__u32)];
}
