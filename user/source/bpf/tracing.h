/* SPDX-License-Identifier: MIT */
/* The uprobes of a capture that traces, and the maps in which they count. */
#pragma once

#include <glib.h>

#include "calls.h"
#include "source/bpf/capture.h"

struct uprobes;

/* One for each kind of event, at these offsets of an open file. Returns NULL with errno set. */
struct uprobes *tracing__attach(struct capture *capture, pid_t pid, int file, const uint64_t offsets[EVENT_KINDS],
				const union probe_cookie cookies[EVENT_KINDS]);
void tracing__detach(struct uprobes *uprobes);
void tracing__detach_now(struct uprobes *uprobes);

/* Whether probes go on firing once the main thread of their process has exited. Those that are perf events do not. */
bool tracing__outlasts_main_thread(const struct capture *capture);

/* Times a uprobe that does nothing, on one of krait's own functions. Returns 0 if that failed. */
uint64_t tracing__time_trap(struct capture *capture, void (*function)(void));

/* Whether the kernel follows this process. With no tree for its scope, it does so from the first tick, fork or exec. */
bool tracing__follows(const struct capture *capture, pid_t pid);

bool tracing__has_functions(const struct capture *capture);

/* These return false if there is none. A path is removed as it is read. */
bool tracing__read_function(const struct capture *capture, uint64_t key, struct traced_function *function);
bool tracing__take_path(struct capture *capture, uint64_t id, struct call_times *times);

/* An array of their keys, as uint64_t. */
GArray *tracing__functions(const struct capture *capture);

/* Returns whether the call is to be removed. Only those of a process that fires no more events may be. */
typedef bool open_call_taker(void *context, uint32_t number, const struct open_call *call);

void tracing__take_open_calls(struct capture *capture, open_call_taker *take, void *context);
