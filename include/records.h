/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the BPF programs send through the ring buffer. A record always comes after those it refers to. */
#pragma once

#include <linux/types.h>

#include "bounds.h"
#include "descriptors.h"
#include "python_text.h"
#include "unwind_table.h"

enum record_type {
	RECORD_FILE,
	RECORD_NATIVE_FILE,
	RECORD_PROCESS,
	RECORD_PROCESS_END,
	RECORD_CODE,
	RECORD_SAMPLE,
	RECORD_WAIT,
	RECORD_THREAD_END, /* only a header: a thread that has waited is gone */
	RECORD_FORK,       /* only a header: a Python process has a new child, whose probes should be attached */
	RECORD_FUNCTION,
	RECORD_CALL_PATH,
	RECORD_CALL,
	RECORD_THREAD_EXEC, /* only a header: exec has replaced the main thread, to which uprobes are bound */
};

struct record_header {
	__u32 type;
	__u32 pid; /* in krait's namespace, like the thread's id */
	__u32 tid;
	__u32 padding;
	__u64 image; /* see struct process_state; 0 in a file record */
};

/* Asks user space what this mapped file is. */
struct file_record {
	struct record_header header;
	struct file_key key;
	__u64 start;
	__u64 end;
};

/* Asks for a file's unwind table: when a Python process has mapped it, and again when it is first in a stack. */
struct native_file_record {
	struct file_record mapped;
	struct native_file file;
	char name[MAX_FILE_NAME_BYTES];
};

/* A Python process, on its first tick. A record that is only a header of type RECORD_PROCESS_END ends it. */
struct process_record {
	struct record_header header;
	__u64 parent_image;
	__u64 text; /* see struct process_state */
	__u32 interpreter;
	__u32 argument_bytes;
	char executable[MAX_FILE_NAME_BYTES]; /* the file's name, without its directory */
	char exec_path[MAX_PATH_BYTES];       /* as given to execve(); it survives a change of the process title */
	char arguments[MAX_ARGUMENT_BYTES];
};

enum code_part {
	CODE_NAME,
	CODE_QUALIFIED_NAME,
	CODE_FILE,
	CODE_LINES,
	CODE_PARTS,
};

struct code_part_copy {
	__u64 object;
	struct python_text text; /* all zero if the object could not be read */
	__u32 copied;
};

/* A code object, on first sight. It displaces the one in `slot`. What was copied of each part follows, in order. */
struct code_record {
	struct record_header header;
	__u64 id;
	__u64 address;
	__u64 globals;     /* of the frame that runs it */
	__u32 interpreter; /* its id, since a process can have two */
	__u32 slot;
	__s32 first_line;
	struct code_part_copy parts[CODE_PARTS];
};

#define MAX_CODE_BYTES (2 * MAX_NAME_BYTES + MAX_PATH_BYTES + MAX_LINE_TABLE_BYTES)

/* Before 3.11 every Python frame has a call of the eval loop to itself, and no address in it is known. */
#define ANCHOR_BY_COUNT 2

/* The outermost frame is compiled code that no call of the eval loop runs, as in an executable made by Nuitka. */
#define ANCHOR_AT_ROOT 4

/* The frame runs machine code that does not keep its position up to date, so it has no line. */
#define OFFSET_UNKNOWN (-0x7fffffff - 1)

struct python_frame {
	__u64 code;   /* the id of a code record */
	__s32 offset; /* of the instruction, in bytes; negative before the first */
	/*
	 * Places the frame among native frames. For the outermost frame of a call of the eval loop, it is the low half
	 * of an address in that call's native frame, with bit 0 set; or one of the ANCHOR_ values. It is 0 for the
	 * others.
	 */
	__u32 anchor;
};

struct native_frame {
	__u32 offset;        /* in the file; for a caller, of the last byte of its call instruction */
	__u32 stack_pointer; /* its low half */
	__u32 file : 30;
	__u32 is_signal : 1;     /* the next frame was interrupted, and may be on another stack */
	__u32 caller_by_rbp : 1; /* there was no rule, so the next frame was found by the frame pointer */
};

/* An open call that the uprobes saw begin. */
struct cython_frame {
	__u64 function;
	__u32 stack_address;  /* the low half of an address in or just below its native frame */
	__u16 python_callees; /* how many of the sample's Python frames are further in */
	__u16 is_in_frame;
} __attribute__((packed, aligned(4)));

enum native_end {
	NATIVE_OFF,
	NATIVE_COMPLETE,
	NATIVE_TOO_DEEP,
	NATIVE_NO_TABLE,
	NATIVE_NO_ENTRY,
	NATIVE_FAILED,
};

enum chain_end {
	CHAIN_COMPLETE,
	CHAIN_LACKS_CALLERS, /* the frames are right, but have callers to which CPython keeps no link */
	CHAIN_TRUNCATED,
	CHAIN_CYCLE,
	CHAIN_CUT,
	CHAIN_BAD_FRAME,
	CHAIN_UNREADABLE,
	CHAIN_THREAD_LIST,
	CHAIN_EXITED, /* the program has run its last instruction, and only the kernel has frames */
};

/* What a thread is doing, with the word for it in labels and in `krait dump`. */
#define ACTIVITIES(X)                                                  \
	X(ACTIVITY_RUNNING, "running")                                 \
	X(ACTIVITY_RUNNABLE, "runnable") /* it is waiting for a CPU */ \
	X(ACTIVITY_SLEEPING, "sleeping")                               \
	X(ACTIVITY_UNINTERRUPTIBLE, "uninterruptible")                 \
	X(ACTIVITY_STOPPED, "stopped")                                 \
	X(ACTIVITY_GIL_WAIT, "gil_wait")

enum activity {
#define X(activity, word) activity,
	ACTIVITIES(X)
#undef X
};

/* The Python frames follow, then the kernel's addresses, the native frames and Cython's; each innermost first. */
struct sample_record {
	struct record_header header;
	__u64 time_ns;
	__u64 pthread; /* what Python knows the thread by */
	__u8 activity;
	__u8 holds_gil;
	__u16 wait_site;   /* unless it is running; see struct wait_record */
	__u32 interval_ns; /* of a tick: since the one before on its CPU. Valid only if there is a timeline. */
	__u8 python_end;
	__u8 native_end;
	__u16 python_depth;
	__u16 native_depth;
	__u8 kernel_depth;
	__u8 cython_depth;
	char thread_name[THREAD_NAME_BYTES];
};

#define MAX_SAMPLE_FRAME_BYTES                                                                               \
	(MAX_PYTHON_FRAMES * sizeof(struct python_frame) + MAX_NATIVE_FRAMES * sizeof(struct native_frame) + \
	 MAX_KERNEL_FRAMES * sizeof(__u64) + MAX_CYTHON_FRAMES * sizeof(struct cython_frame))

/* Where a wait's stack was taken. */
enum wait_site {
	SITE_OF_SWITCH,  /* in the kernel, as the thread left its CPU or came back */
	SITE_OF_SLEEPER, /* in user space */
	NO_SITE,
};

/* Time off a CPU. It goes to the thread's last sample with this site. */
struct wait_record {
	struct record_header header;
	__u64 since_ns;
	__u64 duration_ns;
	__u64 weight_ns; /* also stands for waits that were left out */
	__u32 site;
	__u32 goes_on;
};

/* A thread whose stack user space should read. These come from a sweep, and not through the ring. */
struct sleeper_record {
	struct sample_record sample; /* with kernel frames only. If it is running, nothing below is valid. */
	__u64 kernel[MAX_KERNEL_FRAMES];
	__u64 registers[REGISTERS];
	__u64 vdso;
	__u64 futex;
};

/* A traced function, on first sight. Its key is the same in every process. */
struct function_record {
	struct record_header header;
	__u64 key;
	__u64 code; /* the id of a code record */
	__s64 first_line;
};

/*
 * One way in which a function is reached, on first sight: from an open call with the path `parent`, or from none.
 * The Python frames between the two follow, as a sample.
 */
struct call_path_record {
	struct record_header header;
	__u64 id;
	__u64 parent;
	__u64 function;
};

/* A call, or a generator's run up to its next yield, that has ended. */
struct call_record {
	struct record_header header;
	__u64 path;
	__u64 began_ns;
	__u64 duration_ns;
	__u64 outermost_began_ns; /* the same for calls that are within each other */
	__u64 pthread;
	char thread_name[THREAD_NAME_BYTES];
};
