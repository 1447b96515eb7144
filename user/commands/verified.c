/* SPDX-License-Identifier: MIT */
#include "commands/verified.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

#include "source/bpf/capture.h"
#include "util/clock.h"

/* The verifier skips what the settings rule out. So these have every option that adds code: wall is cpu and off-cpu. */
static const struct {
	const char *name;
	enum mode mode;
	enum tracing tracing;
} modes[] = {
	{"SAMPLING", MODE_WALL, TRACING_OFF},
	{"EVENTS", MODE_WALL, TRACING_STACKS},
	{"TRACE", MODE_CPU, TRACING_TIMELINE},
};

struct row {
	uint32_t counts[G_N_ELEMENTS(modes)]; /* 0 where the program is not loaded */
};

struct verified {
	GTree *rows; /* by the program's name */
	size_t column;
	uint32_t largest;
};

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	return strcmp(a, b);
}

static void add(void *context, const char *name, uint32_t instructions)
{
	struct verified *verified = context;
	struct row *row = g_tree_lookup(verified->rows, name);

	if (!row) {
		row = g_new0(struct row, 1);
		g_tree_insert(verified->rows, g_strdup(name), row);
	}
	row->counts[verified->column] = instructions;
	verified->largest = MAX(verified->largest, instructions);
}

struct verified *verified__measure(void)
{
	struct verified *verified = g_new0(struct verified, 1);

	verified->rows = g_tree_new_full(compare_names, NULL, g_free, g_free);
	for (size_t i = 0; verified && i < G_N_ELEMENTS(modes); i++) {
		struct capture_options options = {.scope = SCOPE_CGROUP,
						  .period_ns = NS_PER_SECOND,
						  .mode = modes[i].mode,
						  .tracing = modes[i].tracing,
						  .native = modes[i].tracing < TRACING_CALLS,
						  .gil_only = modes[i].tracing < TRACING_CALLS,
						  .names_threads = true,
						  .paths_by_thread = true};

		verified->column = i;
		if (capture__measure(&options, add, verified))
			g_clear_pointer(&verified, verified__free);
	}
	return verified;
}

void verified__free(struct verified *verified)
{
	g_tree_unref(verified->rows);
	g_free(verified);
}

uint32_t verified__largest(const struct verified *verified)
{
	return verified->largest;
}

static gboolean print_row(void *name, void *value, G_GNUC_UNUSED void *context)
{
	const struct row *row = value;

	printf("%-20s", (const char *)name);
	for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
		if (row->counts[i])
			printf(" %8u", row->counts[i]);
		else
			printf(" %8s", "-");
	}
	putchar('\n');
	return FALSE;
}

void verified__print(const struct verified *verified)
{
	printf("%-20s", "PROGRAM");
	for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
		printf(" %8s", modes[i].name);
	putchar('\n');
	g_tree_foreach(verified->rows, print_row, NULL);
}
