/* SPDX-License-Identifier: MIT */
/* The Python processes that are traced: attaches each one's uprobes, and arms it where that was asked for. */
#pragma once

#include "session/target.h"
#include "session/trace_errors.h"
#include "targets/discovery.h"

struct tracees;

/* Borrows all four. With `arm`, running processes are armed too. */
struct tracees *tracees__new(struct capture *capture, struct discovery *discovery, struct libraries *libraries,
			     struct counters *counters, bool arm);
void tracees__free(struct tracees *tracees);

/* After target__enter(). Has a command arm itself. Returns -1 after saying what failed. */
int tracees__begin(struct tracees *tracees, struct target *target);

/* A process in scope may have become Python. */
void tracees__meet(struct tracees *tracees, pid_t pid);

/* A process has called exec, or is exiting. */
void tracees__lose_image(struct tracees *tracees, pid_t pid);

/* Another of its threads has called exec. Its next tracees__meet() gives it new probes. */
void tracees__lose_main_thread(struct tracees *tracees, pid_t pid);

/* Becomes readable when a process waits for tracees__serve(). Drain the ring before that. */
int tracees__fd(const struct tracees *tracees);
void tracees__serve(struct tracees *tracees);

/* Call it about once a second. */
void tracees__maintain(struct tracees *tracees);

/* Disarms what was armed while it ran, and detaches. */
void tracees__finish(struct tracees *tracees);

const struct trace_errors *tracees__errors(const struct tracees *tracees);

/* Whether some probe is on an instruction that the kernel must single-step. */
bool tracees__have_slow_probes(const struct tracees *tracees);
