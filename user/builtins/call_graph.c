/* SPDX-License-Identifier: MIT */
#include "builtins/call_graph.h"

#include "arch/arch.h"
#include "native/symbols.h"

/* The code is read this much at a time, or a function at a time if that is more. */
#define WINDOW_BYTES (256u << 10)

bool call_graph__find(const GArray *ranges, uint64_t address, unsigned *index)
{
	*index = ranges__count_below(ranges, address);
	return *index < ranges->len && g_array_index(ranges, struct address_range, *index).start == address;
}

static void add_jump(struct call_graph *graph, const GArray *ranges, unsigned from, uint64_t target)
{
	const struct address_range *range = ranges__find(ranges, target);
	struct graph_node *node = range ? &graph->nodes[range - (const struct address_range *)ranges->data] : NULL;
	struct graph_jump *last = node ? (struct graph_jump *)call_graph__jump(graph, node->last_jump) : NULL;

	if (last && last->from == from) {
		last->is_to_start |= target == range->start;
	} else if (node) {
		g_array_append_vals(graph->jumps, &(struct graph_jump){from, node->last_jump, target == range->start},
				    1);
		node->last_jump = graph->jumps->len;
	}
}

static void add_function(struct call_graph *graph, const struct address_range *all_code, const GArray *ranges,
			 unsigned from, struct machine_code code)
{
	unsigned to;

	for (struct instruction next; arch__decode(&code, &next);) {
		if (next.kind == INSTRUCTION_OTHER || !ranges__contains(all_code, next.target))
			continue;
		if (instruction__is_direct_jump(&next) && next.target - code.address >= code.size) {
			add_jump(graph, ranges, from, next.target);
		} else if (next.kind == INSTRUCTION_LOAD_ADDRESS && call_graph__find(ranges, next.target, &to)) {
			graph->nodes[to].is_pointed_to = true;
		} else if (next.kind == INSTRUCTION_CALL && call_graph__find(ranges, next.target, &to)) {
			graph->nodes[to].is_called = true;
			g_array_append_vals(graph->calls,
					    &(struct graph_call){code.address + code.next - all_code->start, to}, 1);
		}
	}
}

/* Returns false if some of the code cannot be read. */
static bool add_code(struct call_graph *graph, const struct elf_file *file, const struct address_range *code,
		     const GArray *ranges)
{
	struct address_range window = {0};
	g_autofree uint8_t *bytes = NULL;
	uint64_t done = code->start;

	for (unsigned i = 0; i < ranges->len; i++) {
		struct address_range range = g_array_index(ranges, struct address_range, i);

		if (range.start < done || range.end > code->end)
			continue;
		if (range.end > window.end) {
			window = (struct address_range){
				range.start, MAX(range.end, range.start + MIN(WINDOW_BYTES, code->end - range.start))};
			bytes = g_realloc(bytes, window.end - window.start);
			if (!elf_file__read(file, window.start, bytes, window.end - window.start))
				return false;
		}
		add_function(graph, code, ranges, i,
			     (struct machine_code){bytes + (range.start - window.start), range.end - range.start,
						   .address = range.start});
		done = range.end;
	}
	return true;
}

struct call_graph call_graph__read(const struct elf_file *file, const struct constants *constants, const GArray *ranges,
				   const GArray *symbols)
{
	struct call_graph graph = {.nodes = g_new0(struct graph_node, ranges->len),
				   .jumps = g_array_new(FALSE, FALSE, sizeof(struct graph_jump)),
				   .calls = g_array_new(FALSE, FALSE, sizeof(struct graph_call))};
	unsigned index;

	if (constants->code.end - constants->code.start > MAX_GRAPH_CODE_BYTES)
		return graph;
	if (!add_code(&graph, file, &constants->code, ranges)) {
		for (unsigned i = 0; i < ranges->len; i++)
			graph.nodes[i].last_jump = 0;
		g_array_set_size(graph.calls, 0);
	}
	for (unsigned i = 0; i < constants->pointers->len; i++) {
		uint64_t target = g_array_index(constants->pointers, struct pointer, i).target;

		if (ranges__contains(&constants->code, target) && call_graph__find(ranges, target, &index))
			graph.nodes[index].is_pointed_to = true;
	}
	for (unsigned i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);

		if (symbol->is_exported && call_graph__find(ranges, symbol->range.start, &index))
			graph.nodes[index].is_exported = true;
	}
	return graph;
}

void call_graph__clear(struct call_graph *graph)
{
	g_free(graph->nodes);
	g_array_unref(graph->jumps);
	g_array_unref(graph->calls);
}
