/* SPDX-License-Identifier: MIT */
/* The names of one process's threads: Python's where it has one, or else the kernel's. A name outlives its thread. */
#pragma once

#include <sys/types.h>

#include "python/interpreter.h"
#include "records.h"

struct known_threads;

/* Borrows the interpreter. `text` is as in struct process_state. */
struct known_threads *known_threads__new(const struct interpreter *interpreter, pid_t pid, uint64_t text);
void known_threads__free(struct known_threads *threads);

/*
 * Returns the name of the sample's thread, as sanitized text that lasts until the next call. It is read from the
 * process when the thread is new, and then at most once a second. If that changes it, `former` gets the old name, to
 * free with g_free(). Otherwise `former` is NULL.
 */
const char *known_threads__update(struct known_threads *threads, const struct sample_record *sample, char **former);
