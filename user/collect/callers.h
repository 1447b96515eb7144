/* SPDX-License-Identifier: MIT */
/*
 * The stacks that a process's Python threads had at the moment of a native thread's sample. A source sends them before
 * that sample, as include/records.h describes at struct caller_list_record.
 */
#pragma once

#include "source/source.h"

struct callers;

/* Borrows `processes`. */
struct callers *callers__new(const struct processes *processes);
void callers__free(struct callers *callers);

/* Keeps a copy of a RECORD_CALLER or a RECORD_CALLER_LIST. */
void callers__add(struct callers *callers, const struct raw_record *record);

/*
 * Finds the stack of every Python thread at the time of this sample. Returns their number, or -1 if any is not known.
 * They last until the next call of another function here.
 */
int callers__find(const struct callers *callers, const struct sample_record *sample,
		  const struct sample_record *stacks[MAX_CALLERS]);

/* Drops the records that no further sample can refer to. */
void callers__trim(struct callers *callers);
