/* SPDX-License-Identifier: MIT */
/*
 * Remembers what helpers are stuck on, so that further jobs fail at once instead of hanging too, and which processes
 * have lost frames or names because of it. All functions are thread-safe.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* What a job may block on. While one helper is stuck on a dependency, no other job with it is run. */
struct dependency {
	enum dependency_kind {
		ON_PROCESS,   /* its memory and its locks; the id is that of any of its threads */
		ON_DEVICE,    /* a file system; the id is its st_dev */
		ON_DIRECTORY, /* whatever is mounted along a path; the id is a hash */
		ON_NOTHING,   /* the job only computes */
		DEPENDENCY_KINDS,
	} kind;
	uint64_t id;
};

/* Whether jobs with this dependency must fail at once. Each refusal is counted. */
bool hangs__refuse(struct dependency on);

/* Charges the time that a job took. A dependency that exceeds its budget is refused as if it hung. */
void hangs__charge(struct dependency on, uint64_t waited_ns);

/* How long a helper may sleep before it counts as stuck. */
int hangs__timeout_ms(enum dependency_kind kind);

/* Takes over the socket of a stuck helper. Jobs with that dependency are refused until the helper answers. */
void hangs__add(struct dependency on, pid_t helper, int socket);

/* How many jobs timed out or were refused: in all threads, and in the calling one. */
uint64_t hangs__count(void);
uint64_t hangs__count_in_thread(void);

/* Notes that the thread's process lost data to a hang. For an ON_PROCESS job this is done automatically. */
void hangs__affect(pid_t thread);

/* Prints a warning for each process that was affected since the last call. */
void hangs__report(void);
