/* SPDX-License-Identifier: MIT */
#include "jit/jit_table.h"

#include <string.h>

#include "bounds.h"
#include "util/compare.h"

#define MAX_TABLE_BYTES (8u << 20)
#define MAX_TOTAL_BYTES (64u << 20)
#define NODE_BYTES 64 /* of a GTree, with the allocator's own */

/* CPython lists its trampolines and its JIT's code so. They stand for Python frames, which a stack has already. */
#define CPYTHON_PREFIX "py::"

struct jit_table {
	GTree *functions; /* a set, in which a range is equal to any that it overlaps */
	size_t bytes;
	size_t *total_bytes;
	bool has_unregistered;
	/* This spans the functions that were replaced since the last purge, of which the last went at that time. */
	struct address_range replaced;
	uint64_t replaced_ns;
};

static int compare_ranges(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
	const struct address_range *a = left, *b = right;

	return a->start < b->end && b->start < a->end ? 0 : COMPARE(a->start, b->start);
}

static void free_function(void *function)
{
	g_free(((struct jit_function *)function)->name);
	g_free(function);
}

struct jit_table *jit_table__new(size_t *total_bytes)
{
	struct jit_table *table = g_new0(struct jit_table, 1);

	table->functions = g_tree_new_full(compare_ranges, NULL, free_function, NULL);
	table->total_bytes = total_bytes;
	return table;
}

void jit_table__free(struct jit_table *table)
{
	*table->total_bytes -= table->bytes;
	g_tree_unref(table->functions);
	g_free(table);
}

static size_t bytes_for(size_t symbol_length)
{
	return NODE_BYTES + sizeof(struct jit_function) + symbol_length;
}

static void remove_function(struct jit_table *table, const struct jit_function *function)
{
	size_t bytes = bytes_for(strlen(function->symbol));

	table->bytes -= bytes;
	*table->total_bytes -= bytes;
	g_tree_remove(table->functions, function);
}

static void note_replaced(struct jit_table *table, struct address_range range, uint64_t since_ns)
{
	table->replaced.start = table->replaced.end ? MIN(table->replaced.start, range.start) : range.start;
	table->replaced.end = MAX(table->replaced.end, range.end);
	table->replaced_ns = MAX(table->replaced_ns, since_ns);
}

void jit_table__add(struct jit_table *table, struct address_range range, const char *symbol, uint64_t group,
		    uint64_t since_ns)
{
	size_t length = strnlen(symbol, MAX_NAME_BYTES), bytes = bytes_for(length);
	struct jit_function *function;
	uint64_t certain_from_ns = 0;

	if (range.end <= range.start)
		return;
	while ((function = g_tree_lookup(table->functions, &range))) {
		bool is_same = strncmp(function->symbol, symbol, MAX_NAME_BYTES) == 0;

		if (is_same)
			certain_from_ns = MAX(certain_from_ns, function->certain_from_ns);
		else
			note_replaced(table, function->range, since_ns);
		remove_function(table, function);
	}
	/* Several functions can take the place of one, which only the first of them finds in the table. */
	if (compare_ranges(&range, &table->replaced, NULL) == 0)
		certain_from_ns = MAX(certain_from_ns, table->replaced_ns);
	if (!length || g_str_has_prefix(symbol, CPYTHON_PREFIX) || table->bytes + bytes > MAX_TABLE_BYTES ||
	    *table->total_bytes + bytes > MAX_TOTAL_BYTES)
		return;
	function = g_malloc0(sizeof(*function) + length + 1);
	*function = (struct jit_function){.range = range, .certain_from_ns = certain_from_ns, .group = group};
	memcpy(function->symbol, symbol, length);
	g_tree_insert(table->functions, function, function);
	table->bytes += bytes;
	*table->total_bytes += bytes;
}

void jit_table__unregister(struct jit_table *table, GHashTable *groups, uint64_t now_ns)
{
	for (GTreeNode *node = g_tree_node_first(table->functions); node; node = g_tree_node_next(node)) {
		struct jit_function *function = g_tree_node_key(node);

		if (g_hash_table_contains(groups, GSIZE_TO_POINTER(function->group))) {
			function->gone_ns = now_ns;
			table->has_unregistered = true;
		}
	}
}

void jit_table__purge(struct jit_table *table)
{
	GTreeNode *node = table->has_unregistered ? g_tree_node_first(table->functions) : NULL;

	while (node) {
		const struct jit_function *function = g_tree_node_key(node);
		struct address_range range = function->range;

		if (function->gone_ns)
			remove_function(table, function);
		node = g_tree_upper_bound(table->functions, &range);
	}
	table->has_unregistered = false;
	table->replaced = (struct address_range){0};
}

struct jit_function *jit_table__find(const struct jit_table *table, uint64_t address, uint64_t time_ns)
{
	struct jit_function *function = g_tree_lookup(table->functions, &(struct address_range){address, address + 1});

	if (!function || time_ns < function->certain_from_ns || (function->gone_ns && time_ns >= function->gone_ns))
		return NULL;
	return function;
}
