/* SPDX-License-Identifier: MIT */
#include "profile/own_totals.h"

#include <string.h>

#include "util/compare.h"

/* A function does the work if it keeps one part in this many of its total. */
#define KEPT_PARTS 4

/* The times of a function or of one of its lines. */
struct times {
	uint64_t total;
	uint64_t passed;     /* of a line: in stacks whose innermost own function is another */
	uint64_t innermost;  /* of a line: in stacks whose innermost own frame it is */
	uint64_t kept;       /* of a function: that time, summed over the lines that do not pass theirs on */
	uint64_t as_caller;  /* of a line: in stacks whose innermost mere caller it is */
	uint32_t last_stack; /* the last that was added to `total`, plus one */
};

struct summing {
	const struct profile *profile;
	struct times *functions;
	struct times *frames;
	uint32_t *own; /* by node: itself or its nearest caller that is the user's, or NO_NODE */
};

static uint32_t own_caller(const struct summing *summing, uint32_t node)
{
	uint32_t parent = profile__node(summing->profile, node)->parent;

	return parent == NO_NODE ? NO_NODE : summing->own[parent];
}

static uint32_t function_at(const struct summing *summing, uint32_t node)
{
	return profile__frame(summing->profile, profile__node(summing->profile, node)->frame)->function;
}

/* Returns false if the stack has been counted already, as it has in a recursion. */
static bool count_once(struct times *times, uint32_t leaf, uint64_t value)
{
	if (times->last_stack == leaf + 1)
		return false;
	times->last_stack = leaf + 1;
	times->total += value;
	return true;
}

static void add_stack(struct summing *summing, uint32_t leaf, uint64_t value)
{
	uint32_t innermost = summing->own[leaf];

	for (uint32_t node = innermost; node != NO_NODE; node = own_caller(summing, node)) {
		struct times *line = &summing->frames[profile__node(summing->profile, node)->frame];

		count_once(&summing->functions[function_at(summing, node)], leaf, value);
		if (count_once(line, leaf, value) && function_at(summing, node) != function_at(summing, innermost))
			line->passed += value;
		line->innermost += node == innermost ? value : 0;
	}
}

static bool passes_on(const struct times *line)
{
	return line->passed > line->total / 2;
}

static bool does_work(const struct times *function)
{
	return function->kept && function->kept >= function->total / KEPT_PARTS;
}

static void add_to_caller(struct summing *summing, uint32_t leaf, uint64_t value)
{
	uint32_t node = summing->own[leaf];

	while (node != NO_NODE && does_work(&summing->functions[function_at(summing, node)]))
		node = own_caller(summing, node);
	if (node != NO_NODE)
		summing->frames[profile__node(summing->profile, node)->frame].as_caller += value;
}

static void sum(struct summing *summing, const bool *is_own)
{
	const struct profile *profile = summing->profile;

	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		summing->own[i] = is_own[function_at(summing, i)] ? i : own_caller(summing, i);
		if (profile__node(profile, i)->self)
			add_stack(summing, i, profile__node(profile, i)->self);
	}
	for (uint32_t i = 0; i < profile->frames->len; i++) {
		if (!passes_on(&summing->frames[i]))
			summing->functions[profile__frame(profile, i)->function].kept += summing->frames[i].innermost;
	}
	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		if (profile__node(profile, i)->self)
			add_to_caller(summing, i, profile__node(profile, i)->self);
	}
}

static int compare_rows(const void *left, const void *right, void *profile)
{
	const struct own_total *a = left, *b = right;
	const struct function *first = profile__function(profile, a->function);
	const struct function *second = profile__function(profile, b->function);
	int by_time = COMPARE(b->weight, a->weight) ?: COMPARE(b->line_total, a->line_total);

	return by_time ?: strcmp(first->name, second->name) ?: strcmp(first->file, second->file) ?: a->line - b->line;
}

static void collect_rows(const struct summing *summing, struct own_totals *totals)
{
	const struct profile *profile = summing->profile;
	g_autofree struct own_total *hottest = g_new0(struct own_total, profile->functions->len);

	for (uint32_t i = 0; i < profile->frames->len; i++) {
		const struct frame *frame = profile__frame(profile, i);
		const struct times *line = &summing->frames[i], *function = &summing->functions[frame->function];
		struct own_total row = {frame->function, frame->line, function->total, line->total,
					line->as_caller ?: function->total};
		struct own_total *best = &hottest[frame->function];

		if (line->as_caller)
			g_array_append_val(totals->callers, row);
		else if (does_work(function) && !passes_on(line) &&
			 (COMPARE(row.line_total, best->line_total) ?: COMPARE(best->line, row.line)) > 0)
			*best = row;
	}
	for (uint32_t i = 0; i < profile->functions->len; i++) {
		if (hottest[i].line_total)
			g_array_append_val(totals->workers, hottest[i]);
	}
}

struct own_totals *own_totals__new(const struct profile *profile, const bool *is_own)
{
	g_autofree struct times *functions = g_new0(struct times, profile->functions->len);
	g_autofree struct times *frames = g_new0(struct times, profile->frames->len);
	g_autofree uint32_t *own = g_new0(uint32_t, profile->nodes->len);
	struct summing summing = {profile, functions, frames, own};
	struct own_totals *totals = g_new(struct own_totals, 1);

	totals->workers = g_array_new(FALSE, FALSE, sizeof(struct own_total));
	totals->callers = g_array_new(FALSE, FALSE, sizeof(struct own_total));
	sum(&summing, is_own);
	collect_rows(&summing, totals);
	g_array_sort_with_data(totals->workers, compare_rows, (void *)profile);
	g_array_sort_with_data(totals->callers, compare_rows, (void *)profile);
	return totals;
}

void own_totals__free(struct own_totals *totals)
{
	if (!totals)
		return;
	g_array_unref(totals->workers);
	g_array_unref(totals->callers);
	g_free(totals);
}
