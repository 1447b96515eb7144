/* SPDX-License-Identifier: MIT */
/* The files that Python processes map as code, by the ids that native frames give them. Each is opened once. */
#pragma once

#include "source/bpf/capture.h"
#include "symbolize/binary.h"

struct libraries;

/* Borrows both. Without `make_tables` the files are opened only for their names. See binary__open() for the limit. */
struct libraries *libraries__new(struct capture *capture, struct counters *counters, bool make_tables,
				 uint64_t max_dwarf_bytes);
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

/* Closes the names of small files that have been idle for a while. It ends what libraries__binary() returned. */
void libraries__end_profile(struct libraries *libraries);

/*
 * Closes the names of the files that have been in no stack since the last sweep. Those that none of the processes
 * maps either lose their ids, and at the next sweep all else. Call it when it is due, with all stacks named: it ends
 * what libraries__binary() returned.
 */
void libraries__sweep(struct libraries *libraries, const GArray *pids);
bool libraries__is_sweep_due(const struct libraries *libraries);

/* Stops building tables. Call it once, when all stacks are named. */
void libraries__finish(struct libraries *libraries);

/* What has come of the files and their tables so far. */
void libraries__add_counters(const struct libraries *libraries, struct counters *counters);
