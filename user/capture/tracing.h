/* SPDX-License-Identifier: MIT */
/* The uprobes of a capture that traces, and the maps in which they count. */
#pragma once

#include <glib.h>

#include "calls.h"
#include "capture/capture.h"

struct uprobes;

/* One for each kind of event, at these offsets of an open file. Returns NULL with errno set. */
struct uprobes *tracing__attach(struct capture *capture, pid_t pid, int file, const uint64_t offsets[EVENT_KINDS],
				const union probe_cookie cookies[EVENT_KINDS]);
void tracing__detach(struct uprobes *uprobes);

/* Times a uprobe that does nothing, on one of krait's own functions. Returns 0 if that failed. */
uint64_t tracing__time_trap(struct capture *capture, void (*function)(void));

/* Whether the kernel follows this process. With no tree for its scope, it does so from the first tick, fork or exec. */
bool tracing__follows(const struct capture *capture, pid_t pid);

bool tracing__has_functions(const struct capture *capture);

/* These return false if there is none. A path is removed as it is read. */
bool tracing__read_function(const struct capture *capture, uint64_t key, struct traced_function *function);
bool tracing__take_path(struct capture *capture, uint64_t id, struct call_times *times);
bool tracing__take_open_call(struct capture *capture, const struct call_key *key, struct open_call *call);

/* Arrays of the keys: uint64_t and struct call_key. */
GArray *tracing__functions(const struct capture *capture);
GArray *tracing__open_calls(const struct capture *capture);
