/* SPDX-License-Identifier: MIT */
/*
 * Processes as /proc shows them. Any of them can vanish at any moment. What could wait for a hung file system is read
 * by a helper. Errors are negative errno values.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "proc/helpers.h"

/* Whether /proc was mounted for this pid namespace. If not, its pids mean other processes. */
bool procfs__is_ours(void);

/* All processes, as an array of pid_t in ascending order. */
GArray *procfs__pids(void);

/* The given processes and all their descendants. */
GArray *procfs__family(const pid_t *roots, size_t count);

/* Runs a job that depends on the process, with the path /proc/PID/NAME as its request. */
int procfs__run(helper_job *job, pid_t pid, const char *name, struct helper_call *call);

/* The content of /proc/PID/NAME with a NUL after it, or NULL. `size` may be NULL. */
char *procfs__read(pid_t pid, const char *name, size_t *size);

/* A numeric field of /proc/PID/status, such as "Tgid". */
long procfs__status(pid_t pid, const char *field);

/* The id that a thread has in its own pid namespace. */
pid_t procfs__own_tid(pid_t tid);

/* A thread of the process that still has its memory: the first, unless that one has exited. */
pid_t procfs__live_thread(pid_t pid);

/* Whether the processor keeps a second copy of its return addresses. */
bool procfs__has_shadow_stack(pid_t pid);

/* False for a zombie and for a kernel thread too. */
bool procfs__is_alive(pid_t pid);

/* Whether it is on a CPU, or waits for one. */
bool procfs__is_runnable(pid_t pid);

/* Where the link /proc/PID/NAME points, or NULL. The second leaves out the note that the file was deleted. */
char *procfs__read_raw_link(pid_t pid, const char *name);
char *procfs__read_link(pid_t pid, const char *name);

/* The executable's file name without its directory, or else the command name. Never NULL. */
char *procfs__executable_name(pid_t pid);

/* The path that was given to execve(), or NULL. */
char *procfs__exec_path(pid_t pid);

/* Never stops the process. */
bool procfs__read_memory(pid_t pid, uint64_t address, void *copy, size_t size);
