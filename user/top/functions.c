/* SPDX-License-Identifier: MIT */
#include "top/functions.h"

#include <string.h>

#include "profile/markers.h"
#include "profile/short_names.h"
#include "profile/unnamed.h"
#include "top/services.h"

/* The stacks of the chosen group, without their hidden frames. */
struct stacks {
	const struct profile *profile;
	bool *is_focus;         /* by function: whether it is the one whose details are listed */
	uint32_t *shown;        /* by node: the node itself, or its nearest caller that is shown */
	struct breakdown *self; /* by node */
};

/* The rows under one heading, while they are summed. */
struct section {
	const char *heading;
	bool by_line;
	GHashTable *by_text;
	struct row **by_frame; /* a cache in front of `by_text` */
};

static const struct frame *frame_at(const struct stacks *stacks, uint32_t node)
{
	return profile__frame(stacks->profile, profile__node(stacks->profile, node)->frame);
}

static uint32_t caller_of(const struct stacks *stacks, uint32_t node)
{
	uint32_t parent = profile__node(stacks->profile, node)->parent;

	return parent == NO_NODE ? NO_NODE : stacks->shown[parent];
}

static bool is_shown(const struct stacks *stacks, uint32_t node, const struct function_query *query)
{
	enum frame_kind kind = profile__function_at(stacks->profile, node)->kind;

	if (function__marks_work(profile__function_at(stacks->profile, node)))
		return true;
	/* A marker at the root of a stack, such as [no Python frames], takes the place of Python frames. */
	if (kind == KIND_PYTHON || kind == KIND_CYTHON || (kind == KIND_MARKER && caller_of(stacks, node) == NO_NODE))
		return true;
	if (!query->lists_unnamed && function__is_unnamed(profile__function_at(stacks->profile, node)) &&
	    caller_of(stacks, node) != NO_NODE)
		return false;
	return kind != KIND_PROCESS && (query->with_native || stacks->is_focus[frame_at(stacks, node)->function]);
}

static struct stacks stacks_of(const struct profile *profile, const struct function_query *query, const char *focus)
{
	g_autofree bool *in_group = services__label_sets(profile, query->group);
	struct stacks stacks = {
		.profile = profile,
		.is_focus = g_new0(bool, profile->functions->len + 1),
		.shown = g_new0(uint32_t, profile->nodes->len + 1),
		.self = g_new0(struct breakdown, profile->nodes->len + 1),
	};

	for (uint32_t i = 0; focus && i < profile->functions->len; i++) {
		g_autofree char *text = function__text(profile__function(profile, i), 0);

		stacks.is_focus[i] = g_str_equal(text, focus);
	}
	for (uint32_t i = 0; i < profile->nodes->len; i++)
		stacks.shown[i] = is_shown(&stacks, i, query) ? i : caller_of(&stacks, i);
	for (unsigned i = 0; i < profile->samples->len; i++) {
		const struct labelled_sample *sample = &g_array_index(profile->samples, struct labelled_sample, i);

		if (in_group[sample->labels] && stacks.shown[sample->node] != NO_NODE)
			breakdown__add(&stacks.self[stacks.shown[sample->node]], breakdown__of(profile, sample));
	}
	return stacks;
}

static void clear_stacks(struct stacks *stacks)
{
	g_free(stacks->is_focus);
	g_free(stacks->shown);
	g_free(stacks->self);
}

static struct section section_of(const struct profile *profile, const char *heading, bool by_line)
{
	return (struct section){heading, by_line, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
				g_new0(struct row *, profile->frames->len + 1)};
}

static struct row *row_of(struct section *section, const struct profile *profile, const struct frame *frame)
{
	const struct function *function = profile__function(profile, frame->function);
	g_autofree char *text = function__text(function, section->by_line ? frame->line : 0);
	struct row *row = g_hash_table_lookup(section->by_text, text);
	g_autofree char *shown = NULL;

	if (row)
		return row;
	shown = function__short_text(function, section->by_line ? frame->line : 0);
	row = row__new(NULL, shown);
	row->key = g_strconcat(section->heading, "\n", text, NULL);
	row->kind = function->kind;
	row->function = function__text(function, 0);
	g_hash_table_insert(section->by_text, g_steal_pointer(&text), row);
	return row;
}

/* Counts the stack that ends in `leaf` in the row of `node`. */
static void count(struct section *section, const struct stacks *stacks, uint32_t leaf, uint32_t node, bool is_self)
{
	struct row **cached = &section->by_frame[profile__node(stacks->profile, node)->frame];
	struct row *row = *cached = *cached ?: row_of(section, stacks->profile, frame_at(stacks, node));

	if (is_self)
		breakdown__add(&row->self, stacks->self[leaf]);
	if (row->last_stack != leaf + 1)
		row->total += stacks->self[leaf].time;
	row->last_stack = leaf + 1;
}

/* Ties in the chosen order are broken by self time, then total time, then name. */
static int compare_rows(const void *left, const void *right, void *order)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
	const uint64_t keys[][2] = {
		[BY_SELF_TIME] = {a->self.time, b->self.time},
		[BY_TOTAL_TIME] = {a->total, b->total},
		[BY_GIL_TIME] = {a->self.with_gil, b->self.with_gil},
	};
	const enum function_order tries[] = {GPOINTER_TO_UINT(order), BY_SELF_TIME, BY_TOTAL_TIME};

	for (size_t i = 0; i < G_N_ELEMENTS(tries) && tries[i] != BY_NAME; i++) {
		if (keys[tries[i]][0] != keys[tries[i]][1])
			return keys[tries[i]][0] > keys[tries[i]][1] ? -1 : 1;
	}
	return strcmp(a->text, b->text);
}

/* Moves the section's rows that match the filter to the table, and frees the section. */
static void append_section(GPtrArray *table, struct section *section, enum function_order order, const char *filter)
{
	GPtrArray *rows = g_ptr_array_new();
	GHashTableIter iterator;
	struct row *row;

	g_hash_table_iter_init(&iterator, section->by_text);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&row)) {
		if (row__matches(row, filter))
			g_ptr_array_add(rows, row);
		else
			row__free(row);
	}
	g_ptr_array_sort_with_data(rows, compare_rows, GUINT_TO_POINTER(order));
	if (rows->len && *section->heading)
		g_ptr_array_add(table, row__new(NULL, section->heading));
	g_ptr_array_extend_and_steal(table, rows);
	g_hash_table_unref(section->by_text);
	g_free(section->by_frame);
}

GPtrArray *functions__table(const struct profile *profile, const struct function_query *query, const char *filter)
{
	struct stacks stacks = stacks_of(profile, query, NULL);
	struct section all = section_of(profile, "", query->by_line);
	GPtrArray *table = g_ptr_array_new_with_free_func(row__free);

	for (uint32_t leaf = 0; leaf < profile->nodes->len; leaf++) {
		for (uint32_t node = leaf; stacks.self[leaf].time && node != NO_NODE; node = caller_of(&stacks, node))
			count(&all, &stacks, leaf, node, node == leaf);
	}
	append_section(table, &all, query->order, filter);
	clear_stacks(&stacks);
	return table;
}

GPtrArray *functions__details(const struct profile *profile, const struct function_query *query, const char *function)
{
	struct stacks stacks = stacks_of(profile, query, function);
	struct section itself = section_of(profile, "", false), lines = section_of(profile, "Lines", true);
	struct section callers = section_of(profile, "Callers", query->by_line);
	struct section callees = section_of(profile, "Callees", false);
	GPtrArray *table = g_ptr_array_new_with_free_func(row__free);

	for (uint32_t leaf = 0; leaf < profile->nodes->len; leaf++) {
		for (uint32_t node = leaf, callee = NO_NODE; stacks.self[leaf].time && node != NO_NODE;
		     callee = node, node = caller_of(&stacks, node)) {
			if (!stacks.is_focus[frame_at(&stacks, node)->function])
				continue;
			count(&itself, &stacks, leaf, node, node == leaf);
			if (profile__function_at(profile, node)->kind != KIND_NATIVE && frame_at(&stacks, node)->line)
				count(&lines, &stacks, leaf, node, node == leaf);
			if (caller_of(&stacks, node) != NO_NODE)
				count(&callers, &stacks, leaf, caller_of(&stacks, node), node == leaf);
			if (callee != NO_NODE)
				count(&callees, &stacks, leaf, callee, callee == leaf);
		}
	}
	append_section(table, &itself, BY_TOTAL_TIME, "");
	append_section(table, &callers, BY_TOTAL_TIME, "");
	append_section(table, &callees, BY_TOTAL_TIME, "");
	append_section(table, &lines, BY_TOTAL_TIME, "");
	clear_stacks(&stacks);
	return table;
}
