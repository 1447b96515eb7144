/* SPDX-License-Identifier: MIT */
/* The BPF programs in the kernel, and the ring of records from them. Nothing of it outlives krait. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "counters.h"
#include "records.h"
#include "source/bpf/ring.h"
#include "unwind_table.h"

struct capture;

struct capture_options {
	enum scope scope;
	int cgroup_fd; /* for SCOPE_CGROUP */
	uint64_t period_ns;
	enum mode mode;
	bool native;
	bool gil_only;
	bool names_threads;
	bool has_timeline; /* samples need their interval_ns */
	enum tracing tracing;
	bool paths_by_thread;
	bool allow_unsafe_kernel;
};

/* Checks the host, loads the programs and begins to follow processes. Returns NULL after saying why it could not. */
struct capture *capture__open(const struct capture_options *options);
void capture__close(struct capture *capture);

/* The kernel refuses a program if its verifier has to go through more instructions than this. */
#define VERIFIER_BUDGET 1000000

typedef void program_visitor(void *context, const char *name, uint32_t verified_instructions);

/* Loads the programs for these options, attaches none, and visits each. Returns -1 after saying why it could not. */
int capture__measure(const struct capture_options *options, program_visitor *visit, void *context);

/* What it still takes privileges for, as bits of enum need. */
unsigned capture__needs(const struct capture *capture);

/* For a process that is known to be Python before the start. Its CPU time then counts even if no tick finds it. */
void capture__count_from_start(struct capture *capture, pid_t pid);

/* Starts sampling. Returns -1 after saying why it could not. */
int capture__start(struct capture *capture);

/* Adds to `cpu_used_ns` what threads have used since their last ticks. It visits every thread of the host. */
void capture__count_cpu(struct capture *capture);

/* Nothing later than `now_ns` is measured. Waits that began before are still reported when they end. */
void capture__stop(struct capture *capture, uint64_t now_ns);

/* No record or count is added after this, except by a sweep. */
void capture__detach(struct capture *capture);

/* Call it every few seconds. */
void capture__maintain(struct capture *capture);

struct ring *capture__ring(const struct capture *capture);

/* The kernel's share of the counters, added to those given. */
void capture__add_counters(const struct capture *capture, struct counters *counters);

/* The name of the kernel's function at an address. It lasts until the next call. */
const char *capture__kernel_symbol(struct capture *capture, uint64_t address);
void capture__forget_kernel_symbols(struct capture *capture);

/* These return 0 or a negative errno. */

/* For SCOPE_TREE. Its future descendants follow by themselves. Returns -EEXIST if it was in scope. */
int capture__add_process(struct capture *capture, pid_t pid);

/* The key under which the BPF programs know an open file. */
int capture__identify(struct capture *capture, int fd, struct file_key *key);

int capture__describe_file(struct capture *capture, const struct file_key *key, const struct file_info *file);

/* Makes the BPF programs ask again when they next meet the file. */
void capture__forget_file(struct capture *capture, const struct file_key *key);

/* The same two for the files of native frames. Returns -EEXIST if the file has an id. */
int capture__add_native_file(struct capture *capture, const struct file_key *key, uint32_t id);
void capture__forget_native_file(struct capture *capture, const struct file_key *key);

/* Any thread may call these. */
int capture__add_unwind_page(struct capture *capture, uint32_t file, uint32_t number, const struct unwind_page *page);
void capture__remove_unwind_page(struct capture *capture, uint32_t file, uint32_t number);
