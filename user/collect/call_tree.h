/* SPDX-License-Identifier: MIT */
/*
 * The paths of a trace, as one tree for all processes. The kernel counts, and only a path's first call sends a record.
 * Its counts are fetched when its process has ended, which makes room for those of other processes.
 */
#pragma once

#include "calls.h"
#include "collect/sample_labels.h"
#include "source/bpf/capture.h"
#include "stack/stack.h"

/* A call that was open when its process or the trace ended. Its times are in its node, but not in the kernel's maps. */
struct unfinished_call {
	uint64_t function;
	struct call_times times;
};

struct call_node {
	bool is_call;
	uint64_t function;
	struct call_times times;
};

struct call_tree {
	/* Its Cython frames are only keys of functions, since naming those has to wait. It has no values. */
	struct profile *skeleton;
	GArray *nodes; /* a struct call_node for each of the skeleton's nodes */
	GArray *unfinished;
	GArray *outermost; /* for each span on its timeline, when the outermost call around that began */

	struct capture *capture;
	const struct code_cache *codes;
	const struct sample_labels *places;
	struct counters *counters;
	bool no_lines;
	uint64_t began_ns;
	GHashTable *by_image; /* each a table from a path's id to its node */
};

/* Borrows all four. */
struct call_tree *call_tree__new(struct capture *capture, const struct code_cache *codes,
				 const struct sample_labels *places, struct counters *counters, bool no_lines);
void call_tree__free(struct call_tree *tree);

void call_tree__begin(struct call_tree *tree, uint64_t began_ns, bool keep_timeline);

void call_tree__add_path(struct call_tree *tree, const struct call_path_record *record);
void call_tree__add_call(struct call_tree *tree, const struct call_record *record);

/* Fetches the counts of the processes that have ended or, once the capture is stopped, of all. */
void call_tree__harvest(struct call_tree *tree, bool all);
