/* SPDX-License-Identifier: MIT */
#include "top/functions.h"

#include <string.h>

#include "top/owners.h"

/* The rows of one part of a table, as they are summed. */
struct section {
	const struct profile *profile;
	const char *heading;
	bool by_line;
	GHashTable *by_text;
	struct entry **by_frame;
};

struct entry {
	struct row *row;
	uint32_t counted_in; /* the last stack in its total, plus one */
};

/* The owner's stacks, without the frames that are hidden. */
struct stacks {
	const struct profile *profile;
	bool *is_focus;       /* by function */
	uint32_t *shown;      /* by node: the innermost that is shown, from itself outwards */
	struct amounts *self; /* by node */
};

const char *function_order__name(enum function_order order)
{
	static const char *const names[] = {
#define X(order, name) [order] = (name),
		FUNCTION_ORDERS(X)
#undef X
	};

	return names[order];
}

static bool is_focus(const struct stacks *stacks, uint32_t node)
{
	return stacks->is_focus[profile__frame(stacks->profile, profile__node(stacks->profile, node)->frame)->function];
}

static uint32_t caller_of(const struct stacks *stacks, uint32_t node)
{
	uint32_t parent = profile__node(stacks->profile, node)->parent;

	return parent == NO_NODE ? NO_NODE : stacks->shown[parent];
}

static bool is_shown(const struct stacks *stacks, uint32_t node, bool with_native)
{
	switch (profile__function_at(stacks->profile, node)->kind) {
	case KIND_PROCESS:
		return false;
	case KIND_PYTHON:
	case KIND_CYTHON:
		return true;
	case KIND_MARKER:
		/* At a root it stands for Python frames. */
		if (caller_of(stacks, node) == NO_NODE)
			return true;
		break;
	case KIND_NATIVE:
	case KIND_KERNEL:
		break;
	}
	return with_native || is_focus(stacks, node);
}

static struct stacks stacks_of(const struct profile *profile, const struct function_query *query, const char *focus)
{
	g_autofree bool *are_owned = owners__label_sets(profile, query->owner);
	struct stacks stacks = {
		.profile = profile,
		.is_focus = g_new0(bool, profile->functions->len + 1),
		.shown = g_new0(uint32_t, profile->nodes->len + 1),
		.self = g_new0(struct amounts, profile->nodes->len + 1),
	};

	for (uint32_t i = 0; focus && i < profile->functions->len; i++) {
		g_autofree char *text = function__text(profile__function(profile, i), 0);

		stacks.is_focus[i] = g_str_equal(text, focus);
	}
	for (uint32_t i = 0; i < profile->nodes->len; i++)
		stacks.shown[i] = is_shown(&stacks, i, query->with_native) ? i : caller_of(&stacks, i);
	for (unsigned i = 0; i < profile->shares->len; i++) {
		const struct share *share = &g_array_index(profile->shares, struct share, i);

		if (are_owned[share->labels] && stacks.shown[share->node] != NO_NODE) {
			struct amounts amounts = amounts__of(profile, share);

			amounts__add(&stacks.self[stacks.shown[share->node]], &amounts);
		}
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
	return (struct section){
		.profile = profile,
		.heading = heading,
		.by_line = by_line,
		.by_text = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
		.by_frame = g_new0(struct entry *, profile->frames->len + 1),
	};
}

static struct entry *entry_of(struct section *section, uint32_t index)
{
	const struct frame *frame = profile__frame(section->profile, index);
	const struct function *function = profile__function(section->profile, frame->function);
	g_autofree char *text = function__text(function, section->by_line ? frame->line : 0);
	struct entry *entry = g_hash_table_lookup(section->by_text, text);

	if (entry)
		return entry;
	entry = g_new0(struct entry, 1);
	entry->row = row__new(g_strconcat(section->heading, "\n", text, NULL), g_strdup(text));
	entry->row->kind = function->kind;
	entry->row->function = function__text(function, 0);
	g_hash_table_insert(section->by_text, entry->row->text, entry);
	return entry;
}

/* Counts the stack that ends in `leaf` in the row of `node`. */
static void count(struct section *section, const struct stacks *stacks, uint32_t leaf, uint32_t node, bool is_self)
{
	uint32_t frame = profile__node(section->profile, node)->frame;
	struct entry *entry = section->by_frame[frame];

	if (!entry)
		entry = section->by_frame[frame] = entry_of(section, frame);
	if (is_self)
		amounts__add(&entry->row->self, &stacks->self[leaf]);
	if (entry->counted_in != leaf + 1)
		entry->row->total += stacks->self[leaf].time;
	entry->counted_in = leaf + 1;
}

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

/* Uses the section up. */
static void append_section(GPtrArray *table, struct section *section, enum function_order order, const char *filter)
{
	GPtrArray *rows = rows__new();
	GHashTableIter entries;
	struct entry *entry;

	g_hash_table_iter_init(&entries, section->by_text);
	while (g_hash_table_iter_next(&entries, NULL, (void **)&entry)) {
		if (row__matches(entry->row, filter))
			g_ptr_array_add(rows, entry->row);
		else
			row__free(entry->row);
	}
	g_ptr_array_sort_with_data(rows, compare_rows, GUINT_TO_POINTER(order));
	if (rows->len && *section->heading)
		g_ptr_array_add(table, row__new(NULL, g_strdup(section->heading)));
	g_ptr_array_extend_and_steal(table, rows);
	g_hash_table_unref(section->by_text);
	g_free(section->by_frame);
}

GPtrArray *functions__table(const struct profile *profile, const struct function_query *query, const char *filter)
{
	struct stacks stacks = stacks_of(profile, query, NULL);
	struct section all = section_of(profile, "", query->by_line);
	GPtrArray *table = rows__new();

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
	GPtrArray *table = rows__new();

	for (uint32_t leaf = 0; leaf < profile->nodes->len; leaf++) {
		uint32_t callee = NO_NODE;

		for (uint32_t node = leaf; stacks.self[leaf].time && node != NO_NODE;
		     callee = node, node = caller_of(&stacks, node)) {
			if (!is_focus(&stacks, node))
				continue;
			count(&itself, &stacks, leaf, node, node == leaf);
			if (profile__function_at(profile, node)->kind != KIND_NATIVE &&
			    profile__frame(profile, profile__node(profile, node)->frame)->line)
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
