/* SPDX-License-Identifier: MIT */
/* The Python processes that are traced: attaches each one's uprobes, and arms it where that was asked for. */
#pragma once

#include "recording/discovery.h"
#include "recording/obstacles.h"
#include "recording/target.h"

struct subjects;

/* Borrows all four. With `arm`, running processes are armed too. */
struct subjects *subjects__new(struct capture *capture, struct discovery *discovery, struct libraries *libraries,
			       struct counters *counters, bool arm);
void subjects__free(struct subjects *subjects);

/* After target__enter(). Has a command arm itself. Returns -1 after saying what failed. */
int subjects__begin(struct subjects *subjects, struct target *target);

/* A process in scope may have become Python. */
void subjects__meet(struct subjects *subjects, pid_t pid);

/* A process has called exec, or is exiting. */
void subjects__lose_image(struct subjects *subjects, pid_t pid);

/* Another of its threads has called exec. Its next subjects__meet() gives it new probes. */
void subjects__lose_main_thread(struct subjects *subjects, pid_t pid);

/* Becomes readable when a process waits for subjects__serve(). Drain the ring before that. */
int subjects__fd(const struct subjects *subjects);
void subjects__serve(struct subjects *subjects);

/* Call it about once a second. */
void subjects__maintain(struct subjects *subjects);

/* Disarms what was armed while it ran, and detaches. */
void subjects__finish(struct subjects *subjects);

const struct obstacles *subjects__obstacles(const struct subjects *subjects);

/* Whether some probe is on an instruction that the kernel must single-step. */
bool subjects__have_slow_probes(const struct subjects *subjects);
