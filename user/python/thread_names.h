/* SPDX-License-Identifier: MIT */
/* What the `threading` module of one process's main interpreter calls its threads. It never stops the process. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "python/interpreter.h"

#define MAX_THREAD_NAME_CHARACTERS 128
#define MAIN_THREAD_NAME "MainThread"

struct thread_names;

/* Borrows the interpreter. `text` is as in struct process_state. */
struct thread_names *thread_names__new(const struct interpreter *interpreter, pid_t pid, uint64_t text);
void thread_names__free(struct thread_names *names);

/*
 * Returns harmless text, to free with g_free(). Returns NULL if `threading` does not know the thread, or it has
 * exited. The cost does not grow with the number of threads.
 */
char *thread_names__find(struct thread_names *names, pid_t tid, uint64_t pthread);

/* Whether the thread is the one that started Python. Until that is known, it is taken to be the process's first. */
bool thread_names__is_main(struct thread_names *names, pid_t tid, uint64_t pthread);
