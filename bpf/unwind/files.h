/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The files that Python processes map as code: their ids, and the unwind tables that user space makes for them. */
#pragma once

#include "bpf/task/mapping.h"

/* Returns the id of a mapping's file, or FILE_UNKNOWN. Sends a record if the file is new, or newly needed. */
int native_files__id(struct mapping *mapping, __u32 pid, __u32 is_needed);

/*
 * Continues the current process's file_scan, which sends its files to user space so that their tables are ready before
 * a stack needs them. `mapping` is working memory.
 */
int native_files__list(struct mapping *mapping, struct process_state *process, __u32 pid);

/* A rule, and the offsets in a file that it covers. File ids are never reused, so a span never becomes stale. */
struct rule_span {
	__u32 file;
	__u32 start;
	__u32 end;
	struct unwind_rule rule;
};

/* Returns false, and leaves the span as it was, if the file has no table, or none yet. */
int native_files__rule(IN_USER_SPACE(struct walker *walker, ) struct rule_span *span, __u32 file, __u32 offset);
