/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The files that Python processes map as code: their ids, and the unwind tables that user space makes of them. */
#pragma once

#include "bpf/task/mapping.h"
#include "unwind_table.h"

/* The id of the file that mapping__find() found. Tells user space if the file is new, or newly needed. */
int native_files__id(struct mapping *mapping, __u32 pid, __u32 is_needed);

/*
 * After the current process has loaded something, shows user space its files, a few on each tick. Their tables are
 * then ready by the time that a stack runs through them. `mapping` is working memory.
 */
int native_files__list(struct mapping *mapping, struct process_state *process, __u32 pid);

/* A rule, and the offsets in a file that it holds for. Ids of files are never reused, so this stays valid. */
struct rule_span {
	__u32 file;
	__u32 start;
	__u32 end;
	struct unwind_rule rule;
};

/* Returns false, and leaves the span as it was, if the file has no table, or none yet. */
int native_files__rule(IN_USER_SPACE(struct walker *walker, ) struct rule_span *span, __u32 file, __u32 offset);

/* User space raises it when the ids that were found for mappings may no longer hold. */
extern __u64 native_files_epoch;
