/* SPDX-License-Identifier: MIT */
/* How each function of a file can be entered. A function goes by its index in the ranges from eh_frame__ranges(). */
#pragma once

#include "native/constants.h"

/* Decoding takes about 7 ms for each MiB. numpy has half of this. */
#define MAX_GRAPH_CODE_BYTES (16u << 20)

struct graph_node {
	bool is_called;
	bool is_pointed_to; /* by data or an instruction, so it can be entered from anywhere */
	bool is_exported;
	unsigned last_jump; /* the index of a jump to it plus one, or 0 */
};

/* A tail call, or a jump between a function and the cold part that the compiler split off from it. */
struct graph_jump {
	unsigned from;
	unsigned previous; /* as `last_jump`, for the same target */
	bool is_to_start;
};

struct graph_call {
	uint64_t end; /* where the instruction ends */
	unsigned callee;
};

struct call_graph {
	struct graph_node *nodes;
	GArray *jumps; /* of struct graph_jump */
	GArray *calls; /* of struct graph_call: the direct ones, in order */
};

/* `symbols` are sorted. A file with too much code gets no jumps and no calls. */
struct call_graph call_graph__read(const struct elf_file *file, const struct constants *constants, const GArray *ranges,
				   const GArray *symbols);
void call_graph__clear(struct call_graph *graph);

/* Finds the function that starts at an address. */
bool call_graph__find(const GArray *ranges, uint64_t address, unsigned *index);

/* Returns the jump with a number from `last_jump` or `previous`, or NULL for 0. */
static inline const struct graph_jump *call_graph__jump(const struct call_graph *graph, unsigned number)
{
	return number ? &g_array_index(graph->jumps, struct graph_jump, number - 1) : NULL;
}
