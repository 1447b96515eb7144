/* SPDX-License-Identifier: MIT */
/* What has hung: the helpers that are stuck, what each waits for, and the processes that this has cost names. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* What a job may have to wait for. While one helper is stuck on it, no other is sent there. */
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

/* Says whether a job is to be refused, and counts it if so. */
bool hangs__refuse(struct dependency on);

/* Notes the time that a job took. Jobs are refused while their dependency has had more than its share of time. */
void hangs__charge(struct dependency on, uint64_t waited_ns);

/* How long a helper may sleep before it counts as stuck. */
int hangs__patience_ms(enum dependency_kind kind);

/* Takes over the socket of a stuck helper. Jobs with that dependency are refused until the helper answers. */
void hangs__add(struct dependency on, pid_t helper, int socket);

/* The jobs that timed out or were refused: in all threads, and in the calling one. */
uint64_t hangs__count(void);
uint64_t hangs__count_in_thread(void);

/* Notes that a hang has cost the process of this thread something. Jobs that depend on a process do so themselves. */
void hangs__affect(pid_t thread);

/* Names each affected process in a message, once. */
void hangs__report(void);
