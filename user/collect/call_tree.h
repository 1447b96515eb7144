/* SPDX-License-Identifier: MIT */
/* The call paths of a trace, as one tree for all processes. calls.c builds it, and call_results.c makes the profile. */
#pragma once

#include "collect/collector.h"

struct call_node {
	bool is_call; /* of a traced function. Other nodes are Python frames, markers and roots. */
	uint64_t function;
	struct call_times times;
};

struct call_tree {
	/* It has no values, and a Cython frame's name is only its function's key, since naming that has to wait. */
	struct profile *skeleton;
	GArray *nodes; /* a struct call_node for each of the skeleton's nodes */
	/* A struct call_node for each call that never ended. Its time is in the tree, but not in its function's sums.
	 */
	GArray *unfinished;
	GArray *outermost;    /* for each span on the skeleton's timeline, when the outermost call around it began */
	GHashTable *by_image; /* each a table from a path's id to its node */
};

/* Fills the collection's profile with the stacks and their self time, the table of functions, and the timeline. */
void call_results__fill(struct collection *collection, struct call_tree *tree);
