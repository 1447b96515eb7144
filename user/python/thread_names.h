/* SPDX-License-Identifier: MIT */
/* Reads the names that the `threading` module of a process's main interpreter has for its threads. */
#pragma once

#include "python/interpreter.h"

#define MAX_THREAD_NAME_CHARACTERS 128
#define MAIN_THREAD_NAME "MainThread"

struct thread_names;

/* `text` is the address of the interpreter's executable mapping. Free the result with g_free(). */
struct thread_names *thread_names__new(const struct interpreter *interpreter, pid_t pid, uint64_t text);

/*
 * Returns sanitized text, to free with g_free(). Returns NULL if `threading` does not know the thread, or it has
 * exited. The cost does not grow with the number of threads.
 */
char *thread_names__find(struct thread_names *names, pid_t tid, uint64_t pthread);

/* Whether the thread started Python. Until that can be read, the process's first thread is assumed to have. */
bool thread_names__is_main(struct thread_names *names, pid_t tid, uint64_t pthread);
