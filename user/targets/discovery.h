/* SPDX-License-Identifier: MIT */
/* Tells the BPF programs which files are interpreters: when they ask, and ahead of that for running processes. */
#pragma once

#include "python/catalog.h"
#include "source/bpf/capture.h"
#include "targets/libraries.h"

struct discovery;

/* Borrows all four. `libraries` may be NULL. */
struct discovery *discovery__new(struct capture *capture, struct catalog *catalog, struct libraries *libraries,
				 struct counters *counters);
void discovery__free(struct discovery *discovery);

/* Returns whether the file turned out to be an interpreter. */
bool discovery__answer(struct discovery *discovery, const struct file_record *question);

/*
 * Returns the interpreter of a running process, or NULL with errno set as by catalog__find_in_process(). Also starts on
 * the unwind tables of a Python process.
 */
const struct interpreter *discovery__look_into(struct discovery *discovery, pid_t pid);

struct catalog *discovery__catalog(const struct discovery *discovery);

/* As catalog__find_in_process(), and tells the BPF programs of the file. */
int discovery__open_interpreter(struct discovery *discovery, pid_t pid, const struct interpreter **interpreter,
				uint64_t *text);

/* As discovery__look_into(), for a program that is about to run, if it is the interpreter itself. */
void discovery__look_at_program(struct discovery *discovery, const char *name);

/* Gives those tables a moment to be finished. */
void discovery__wait(struct discovery *discovery);

/* Lets the BPF programs ask again about files that could not be opened. Call it every few seconds. */
void discovery__maintain(struct discovery *discovery);
