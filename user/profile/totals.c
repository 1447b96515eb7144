/* SPDX-License-Identifier: MIT */
#include "profile/totals.h"

#include <string.h>

#include "profile/unnamed.h"
#include "util/compare.h"

/* The times of a frame or of a function. */
struct times {
	uint64_t self;
	uint64_t total;
	uint32_t last_stack; /* the last that was added to `total`, plus one */
};

struct sorting {
	const struct profile *profile;
	enum table_order order;
};

static void count_once(struct times *times, uint32_t leaf, uint64_t value)
{
	if (times->last_stack != leaf + 1)
		times->total += value;
	times->last_stack = leaf + 1;
}

static void add_stack(const struct profile *profile, uint32_t leaf, struct times *frames, struct times *functions)
{
	uint64_t value = profile__node(profile, leaf)->self;

	for (uint32_t node = leaf; node != NO_NODE; node = profile__node(profile, node)->parent) {
		uint32_t frame = profile__node(profile, node)->frame;

		count_once(&frames[frame], leaf, value);
		count_once(&functions[profile__frame(profile, frame)->function], leaf, value);
	}
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct sorting *sorting = context;
	const struct function_total *a = left, *b = right;
	const struct function *first = profile__function(sorting->profile, a->function);
	const struct function *second = profile__function(sorting->profile, b->function);
	int by_self = COMPARE(b->self, a->self), by_total = COMPARE(b->total, a->total);
	int by_time = sorting->order == TABLE_BY_TOTAL ? by_total ?: by_self : by_self ?: by_total;
	int by_name;

	if (by_time && sorting->order != TABLE_BY_NAME)
		return by_time;
	/* Ties are broken by name, so that the order does not depend on which frames were sampled first. */
	by_name = strcmp(first->name, second->name) ?: strcmp(first->file, second->file);
	return by_name ?: by_time ?: (int)first->kind - (int)second->kind ?: a->hottest_line - b->hottest_line;
}

void totals__sort(GArray *totals, const struct profile *profile, enum table_order order)
{
	g_array_sort_with_data(totals, compare_rows, &(struct sorting){profile, order});
}

static bool is_hidden(const struct profile *profile, const struct function *function)
{
	return !profile->tables.lists_unnamed && function__is_unnamed(function);
}

uint32_t *totals__rows_of_nodes(const struct profile *profile)
{
	uint32_t *rows = g_new(uint32_t, profile->nodes->len + 1);

	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		uint32_t parent = profile__node(profile, i)->parent;
		bool has_caller = parent != NO_NODE && profile__function_at(profile, parent)->kind != KIND_PROCESS;

		rows[i] = has_caller && is_hidden(profile, profile__function_at(profile, i)) ? rows[parent] : i;
	}
	return rows;
}

static void keep_hottest(uint64_t time, int32_t line, uint64_t *most, int32_t *hottest)
{
	if ((COMPARE(time, *most) ?: COMPARE(*hottest, line)) > 0) {
		*most = time;
		*hottest = line;
	}
}

GArray *totals__by_rows(const struct profile *profile, const uint32_t *rows_of_nodes)
{
	g_autofree struct function_total *rows = g_new0(struct function_total, profile->functions->len);
	g_autofree struct times *functions = g_new0(struct times, profile->functions->len);
	g_autofree struct times *hottest = g_new0(struct times, profile->functions->len);
	g_autofree struct times *frames = g_new0(struct times, profile->frames->len);
	GArray *totals = g_array_new(FALSE, FALSE, sizeof(struct function_total));

	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		if (!profile__node(profile, i)->self || rows_of_nodes[i] == NO_NODE)
			continue;
		frames[profile__node(profile, rows_of_nodes[i])->frame].self += profile__node(profile, i)->self;
		add_stack(profile, i, frames, functions);
	}
	for (uint32_t i = 0; i < profile->frames->len; i++) {
		const struct frame *frame = profile__frame(profile, i);
		struct function_total *row = &rows[frame->function];

		row->self += frames[i].self;
		keep_hottest(frames[i].self, frame->line, &hottest[frame->function].self, &row->hottest_line);
		keep_hottest(frames[i].total, frame->line, &hottest[frame->function].total, &row->line_by_total);
	}
	for (uint32_t i = 0; i < profile->functions->len; i++) {
		const struct function *function = profile__function(profile, i);

		rows[i].function = i;
		rows[i].total = functions[i].total;
		if (rows[i].total && function->kind != KIND_PROCESS && (rows[i].self || !is_hidden(profile, function)))
			g_array_append_val(totals, rows[i]);
	}
	totals__sort(totals, profile, TABLE_BY_SELF);
	return totals;
}

GArray *totals__by_function(const struct profile *profile)
{
	g_autofree uint32_t *rows_of_nodes = totals__rows_of_nodes(profile);

	return totals__by_rows(profile, rows_of_nodes);
}
