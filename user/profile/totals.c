/* SPDX-License-Identifier: MIT */
#include "profile/totals.h"

#include <string.h>

#include "util/compare.h"

/* `counted_in` has for each function the last stack that it was counted in, plus one. */
static void add_stack(const struct profile *profile, uint32_t leaf, struct function_total *rows, uint32_t *counted_in)
{
	uint64_t value = profile__node(profile, leaf)->self;

	for (uint32_t node = leaf; node != NO_NODE; node = profile__node(profile, node)->parent) {
		uint32_t function = profile__frame(profile, profile__node(profile, node)->frame)->function;

		if (counted_in[function] != leaf + 1)
			rows[function].total += value;
		counted_in[function] = leaf + 1;
	}
}

static int compare_rows(const void *left, const void *right, void *profile)
{
	const struct function_total *a = left, *b = right;
	const struct function *first = profile__function(profile, a->function);
	const struct function *second = profile__function(profile, b->function);

	/* Ties are broken by name, so that the order does not depend on which frames were sampled first. */
	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: strcmp(first->name, second->name) ?: strcmp(first->file, second->file) ?: (int)first->kind - (int)second->kind ?: a->hottest_line - b->hottest_line;
}

GArray *totals__by_function(const struct profile *profile)
{
	g_autofree struct function_total *rows = g_new0(struct function_total, profile->functions->len);
	g_autofree uint32_t *counted_in = g_new0(uint32_t, profile->functions->len);
	g_autofree uint64_t *by_frame = g_new0(uint64_t, profile->frames->len);
	g_autofree uint64_t *hottest = g_new0(uint64_t, profile->functions->len);
	GArray *totals = g_array_new(FALSE, FALSE, sizeof(struct function_total));

	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		const struct node *node = profile__node(profile, i);

		by_frame[node->frame] += node->self;
		if (node->self)
			add_stack(profile, i, rows, counted_in);
	}
	for (uint32_t i = 0; i < profile->frames->len; i++) {
		const struct frame *frame = profile__frame(profile, i);
		struct function_total *row = &rows[frame->function];

		row->self += by_frame[i];
		if ((COMPARE(by_frame[i], hottest[frame->function]) ?: COMPARE(row->hottest_line, frame->line)) > 0) {
			hottest[frame->function] = by_frame[i];
			row->hottest_line = frame->line;
		}
	}
	for (uint32_t i = 0; i < profile->functions->len; i++) {
		rows[i].function = i;
		if (rows[i].total && profile__function(profile, i)->kind != KIND_PROCESS)
			g_array_append_val(totals, rows[i]);
	}
	g_array_sort_with_data(totals, compare_rows, (void *)profile);
	return totals;
}
