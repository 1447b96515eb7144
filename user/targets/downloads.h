/* SPDX-License-Identifier: MIT */
/*
 * Gets debug files from debuginfod for the stripped libraries that stacks pass through. They are downloaded while
 * sampling goes on, and a library has its new names from the next time that stacks are named.
 */
#pragma once

#include "targets/libraries.h"

struct downloads;

/* Call this before the first thread starts and before BPF is loaded. */
struct downloads *downloads__new(const char *urls, GError **error);
void downloads__free(struct downloads *downloads);

/* Asks for the debug files of the libraries that are newly wanted, and hands them those that have come. Never waits. */
void downloads__update(struct downloads *downloads, struct libraries *libraries);

/* Does that until none is pending, the time is up, or `interrupt_fd` is readable. Warns of what is then missing. */
void downloads__finish(struct downloads *downloads, struct libraries *libraries, int interrupt_fd, bool show_progress);

/* Warns of a failure since the last call, unless its cause is that of the last warning. */
void downloads__report(struct downloads *downloads);
