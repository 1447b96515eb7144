/* SPDX-License-Identifier: MIT */
/* The files that Python processes map as code, by the ids that native frames give them. Each is opened once. */
#pragma once

#include "capture/capture.h"
#include "naming/binary.h"

struct libraries;

/* Borrows both. Without `make_tables` the files are opened only for their names. */
struct libraries *libraries__new(struct capture *capture, struct counters *counters, bool make_tables);
void libraries__free(struct libraries *libraries);

void libraries__answer(struct libraries *libraries, const struct native_file_record *record);

/* Starts on the tables of a running process's files, which the kernel would ask for only at its first tick. */
void libraries__look_into(struct libraries *libraries, pid_t pid);

/* The same for an interpreter that is about to run: itself, and the C library that it will most likely use. */
void libraries__expect(struct libraries *libraries, const char *program);

/* Gives those a moment to be finished. */
void libraries__wait(struct libraries *libraries);

/* Returns NULL for an id that stands for no file. */
struct binary *libraries__binary(struct libraries *libraries, uint32_t id);

/* Whether the test holds for any of the files. */
bool libraries__any(const struct libraries *libraries, bool (*test)(const struct elf_file *file));

/* Stops building tables. Call it once, when all stacks are named. */
void libraries__finish(struct libraries *libraries);

/* What has come of the files and their tables so far. */
void libraries__add_counters(const struct libraries *libraries, struct counters *counters);
