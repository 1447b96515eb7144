/* SPDX-License-Identifier: MIT */
/* Builds a profile from the records of a capture. */
#pragma once

#include "collect/sample_labels.h"
#include "profile/calls.h"
#include "profile/profile.h"
#include "session/tracees.h"
#include "source/bpf/capture.h"
#include "targets/discovery.h"

struct recorder_options {
	enum mode mode;
	uint64_t tick_ns;
	bool is_dump; /* one stack for each thread, in the mode wall */
	unsigned grouping;
	const GArray *labels; /* see struct sample_labels */
	bool no_lines;
	bool no_native;
	bool all_frames;
	uint64_t max_dwarf_bytes; /* of one file; 0 for as much as krait can read */
	bool gil_only;
	enum tracing tracing;
	bool arm; /* running processes too */
	struct call_view view;
};

/* The processes that used CPU in one interpreter that krait cannot read, and the first of them. */
struct skipped_process {
	const struct interpreter *interpreter;
	char *label;
	pid_t first_pid;
	unsigned count;
};

struct recorder;

/* Borrows the capture. */
struct recorder *recorder__new(struct capture *capture, const struct recorder_options *options);
void recorder__free(struct recorder *recorder);

struct discovery *recorder__discovery(const struct recorder *recorder);

/* These are NULL unless the options need them. */
struct tracees *recorder__tracees(const struct recorder *recorder);
struct libraries *recorder__libraries(const struct recorder *recorder);

/* Samples go into this profile from now on. `began_ns` is its start by the monotonic clock. */
void recorder__begin(struct recorder *recorder, struct profile *profile, uint64_t began_ns);

/* After the first recorder__begin(): reads those threads of these processes that are asleep already. */
void recorder__meet_sleepers(struct recorder *recorder, const GArray *pids);

/* For a dump: now is the moment for the threads of these processes. */
void recorder__list_threads(struct recorder *recorder, const GArray *pids);

/* And then: whether every thread has its stack. */
bool recorder__has_every_thread(const struct recorder *recorder);

/* Before either end of a profile: finds the stacks of long waits that lack them, then counts the time of all so far. */
void recorder__read_long_waits(struct recorder *recorder);
void recorder__account_for_waits(struct recorder *recorder, uint64_t now_ns);

/* Handles waiting records, and completes the profile while the capture goes on. Begin another before the next drain. */
void recorder__complete(struct recorder *recorder);

/* Handles waiting records. Returns false if it left some. */
bool recorder__drain(struct recorder *recorder);

/* Call it every few seconds, with the ring drained. */
void recorder__maintain(struct recorder *recorder);

/* Once the capture is stopped: handles the last records, and completes the profile. */
void recorder__finish(struct recorder *recorder);

/* The kernel's and its own. They add up once it is finished. */
struct counters recorder__counters(const struct recorder *recorder);

/* An array of struct skipped_process. */
const GArray *recorder__skipped(const struct recorder *recorder);
