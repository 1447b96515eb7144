/* SPDX-License-Identifier: MIT */
/* The names of one process's threads: Python's where it has one, or else the kernel's. They outlast their threads. */
#pragma once

#include <sys/types.h>

#include "python/interpreter.h"
#include "records.h"

struct known_threads;

/* Borrows the interpreter. `text` is as in struct process_state. */
struct known_threads *known_threads__new(const struct interpreter *interpreter, pid_t pid, uint64_t text);
void known_threads__free(struct known_threads *threads);

/*
 * Returns the name of the sample's thread, as harmless text that lasts until the next call. The process is asked when
 * the thread is new, and then at most once a second. If that changes the name, `former` gets the one from before,
 * to free with g_free(); otherwise NULL.
 */
const char *known_threads__meet(struct known_threads *threads, const struct sample_record *sample, char **former);

/* Returns NULL for a thread that has not been met. */
const char *known_threads__name(const struct known_threads *threads, uint32_t tid);
