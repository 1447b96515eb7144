/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What user space tells the BPF programs, and the state that both keep in maps. */
#pragma once

#include <linux/types.h>

#include "python_layout.h"

enum scope {
	SCOPE_NAMESPACE, /* every process in krait's pid namespace and those nested in it */
	SCOPE_TREE,      /* those that user space put into the process map, and their descendants */
	SCOPE_CGROUP,
};

enum mode {
	MODE_CPU,
	MODE_OFF_CPU,
	MODE_WALL,
};

/* What a pass over all threads does; see bpf/progs/task_iterator.bpf.c. */
enum sweep_kind {
	SWEEP_START,   /* begins the waits of threads that are asleep already, and offers them */
	SWEEP_OFFER,   /* offers the threads that have waited long without a stack of their own */
	SWEEP_ALL,     /* offers every thread */
	SWEEP_ACCOUNT, /* reports the time of waits that go on */
};

/* Each includes those before it. */
enum tracing {
	TRACING_OFF,
	TRACING_STACKS, /* open Cython calls are followed */
	TRACING_CALLS,  /* and counted and timed; ticks only find processes, and take no samples */
	TRACING_TIMELINE,
};

/* Fixed before loading. */
struct settings {
	__u64 period_ns;
	__u64 ring_wake_bytes; /* samples wake user space only when this much is waiting */
	__u64 seed;            /* of code ids, so that a target cannot choose another's */
	__u32 scope;
	__u32 native; /* whether samples have native and kernel frames */
	__u32 mode;
	__u32 waits_per_second; /* how many get a stack, on each CPU, before they are thinned out; 0 for all */
	__u32 gil_only;
	__u32 names_threads; /* user space is woken at a thread's first sample, while it can still be asked its name */
	__u32 tracing;
	__u32 paths_by_thread;
	__u32 cpus;
	__u32 workspaces; /* for the uprobes */
};

/*
 * A file's content, as far as the kernel can tell it without reading. Only BPF makes these: stat() shows other numbers
 * on overlayfs and btrfs.
 */
struct file_key {
	__u64 inode;
	__u64 size;
	__u64 modified_ns;
	__u32 device;
	__u32 generation;
};

/* What a file is, and thereby a process that maps it. */
enum verdict {
	VERDICT_PENDING,
	VERDICT_NOT_PYTHON,
	VERDICT_PYTHON,
	VERDICT_UNSUPPORTED,
};

/* Addresses are distances from the start of the file's executable mapping. */
struct interpreter_descriptor {
	__u64 text_offset; /* the file offset of that mapping */
	__s64 runtime;     /* _PyRuntime */
	__s64 code_type;   /* PyCode_Type; 0 if the file does not say */
	__u32 id;          /* user space's name for this interpreter */
	/* `runtime` is the slot in the global offset table instead. Another file may hold the copy that is in use. */
	__u32 runtime_is_indirect;
	struct python_layout layout;
};

struct file_info {
	int verdict;
	struct interpreter_descriptor interpreter;
};

/* The ids by which native frames name their files. */
enum {
	FILE_UNKNOWN,    /* there was no room for another file */
	FILE_ANONYMOUS,  /* code in memory that belongs to no file */
	FILE_TRAMPOLINE, /* the same, if it is one of those of `python -X perf` */
	FILE_VDSO,
	FIRST_KERNEL_GIVEN_FILE,
	FIRST_USER_GIVEN_FILE = 1 << 29,
};

/* A file that a Python process maps as code. */
struct native_file {
	__u32 id;
	__u32 is_needed; /* it has been in a stack */
};

/* A further interpreter that a process has loaded beside the one that it is known by. */
struct second_interpreter {
	__u64 text;     /* as in struct process_state; 0 if there is none */
	__u64 is_outer; /* it was loaded first, so where a thread is in both, this one is taken to be the caller */
	struct interpreter_descriptor descriptor;
};

/* One process in scope, keyed by its pid in krait's namespace. All zero is a process that nothing is known of. */
struct process_state {
	__u64 image;            /* unique for this process running this interpreter; 0 until user space has been told */
	__u64 parent_image;     /* of the nearest announced process that this one is a fork of, or 0 */
	__u64 mm;               /* the address space that the rest describes */
	__u64 executable_pages; /* when its mappings were last looked at */
	__u64 scan_address;     /* where the search for an interpreter goes on; 0 for the top */
	__u64 text;             /* where the interpreter's executable mapping starts */
	__u64 code_type;        /* the address of the type `code` */
	__u64 listed_pages;     /* executable pages when its files were last listed for user space */
	__u64 list_address;     /* as scan_address, for that */
	__u64 second_pages;     /* executable pages when it was last searched for a second interpreter */
	__u64 second_address;   /* as scan_address, for that */
	__u64 counted_since_ns; /* when its CPU time and ticks began to count, or 0; see bpf/process/cpu_used.h */
	int verdict;
	__u32 scan_is_partial; /* the search passed a file that user space has yet to examine */
	__u32 pending_ticks;
	__u32 listed_mappings; /* so far, on the way down to list_address */
	struct file_key file;
	struct interpreter_descriptor interpreter;
	struct second_interpreter second;
};
