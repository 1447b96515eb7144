/* SPDX-License-Identifier: MIT */
#include "profile/timeline.h"

#include <stdlib.h>

#include "util/compare.h"

/* Lanes get thread ids above the largest that Linux gives out. */
#define FIRST_LANE_TID (1u << 22)

struct member {
	uint64_t call_tree;
	uint32_t thread;
	uint32_t span;
};

struct lane {
	uint64_t busy_until_ns;
	uint32_t thread;
};

static void clear_thread(void *element)
{
	struct timeline_thread *thread = element;

	g_free(thread->process);
	g_free(thread->name);
}

struct timeline *timeline__new(void)
{
	struct timeline *timeline = g_new0(struct timeline, 1);

	timeline->threads = g_array_new(FALSE, FALSE, sizeof(struct timeline_thread));
	g_array_set_clear_func(timeline->threads, clear_thread);
	timeline->spans = g_array_new(FALSE, FALSE, sizeof(struct span));
	timeline->by_key = g_hash_table_new(NULL, NULL);
	return timeline;
}

void timeline__free(struct timeline *timeline)
{
	if (!timeline)
		return;
	g_array_unref(timeline->threads);
	g_array_unref(timeline->spans);
	g_hash_table_unref(timeline->by_key);
	g_free(timeline);
}

bool timeline__find_thread(const struct timeline *timeline, uint64_t key, uint32_t *index)
{
	void *found = NULL;
	bool is_known = g_hash_table_lookup_extended(timeline->by_key, (void *)key, NULL, &found);

	*index = GPOINTER_TO_UINT(found);
	return is_known;
}

uint32_t timeline__add_thread(struct timeline *timeline, uint64_t key, const struct timeline_thread *thread)
{
	struct timeline_thread copy = *thread;

	copy.process = g_strdup(thread->process);
	copy.name = g_strdup(thread->name);
	g_hash_table_insert(timeline->by_key, (void *)key, GUINT_TO_POINTER(timeline->threads->len));
	g_array_append_val(timeline->threads, copy);
	return timeline->threads->len - 1;
}

bool timeline__add(struct timeline *timeline, const struct span *span)
{
	if (timeline->spans->len >= MAX_SPANS) {
		timeline->dropped++;
		return false;
	}
	g_array_append_vals(timeline->spans, span, 1);
	return true;
}

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return COMPARE(a->thread, b->thread) ?: COMPARE(a->call_tree, b->call_tree);
}

static uint32_t add_lane(struct timeline *timeline, uint32_t real, unsigned number)
{
	struct timeline_thread thread = g_array_index(timeline->threads, struct timeline_thread, real);
	g_autofree char *name = g_strdup_printf("%s, thread %u, lane %u", thread.name, thread.tid, number);

	thread.name = name;
	thread.tid = FIRST_LANE_TID + timeline->threads->len;
	return timeline__add_thread(timeline, UINT64_MAX - timeline->threads->len, &thread);
}

static void place_call_tree(struct timeline *timeline, GArray *lanes, const struct member *members, unsigned count)
{
	struct span *spans = (struct span *)timeline->spans->data;
	uint64_t start_ns = UINT64_MAX, end_ns = 0;
	unsigned free = 0;

	for (unsigned i = 0; i < count; i++) {
		start_ns = MIN(start_ns, spans[members[i].span].start_ns);
		end_ns = MAX(end_ns, spans[members[i].span].start_ns + spans[members[i].span].duration_ns);
	}
	while (free < lanes->len && g_array_index(lanes, struct lane, free).busy_until_ns > start_ns)
		free++;
	if (free == lanes->len) {
		struct lane lane = {.thread = free ? add_lane(timeline, members->thread, free + 1) : members->thread};

		g_array_append_val(lanes, lane);
	}
	g_array_index(lanes, struct lane, free).busy_until_ns = end_ns;
	for (unsigned i = 0; i < count; i++)
		spans[members[i].span].thread = g_array_index(lanes, struct lane, free).thread;
}

void timeline__separate_lanes(struct timeline *timeline, const uint64_t *call_trees)
{
	unsigned count = timeline->spans->len;
	g_autofree struct member *members = g_new(struct member, count + 1);
	g_autoptr(GArray) lanes = g_array_new(FALSE, FALSE, sizeof(struct lane));

	for (unsigned i = 0; i < count; i++)
		members[i] = (struct member){call_trees[i], g_array_index(timeline->spans, struct span, i).thread, i};
	qsort(members, count, sizeof(*members), compare_members);
	for (unsigned first = 0, end = 0; first < count; first = end) {
		while (end < count && !compare_members(&members[first], &members[end]))
			end++;
		if (first && members[first].thread != members[first - 1].thread)
			g_array_set_size(lanes, 0);
		place_call_tree(timeline, lanes, &members[first], end - first);
	}
}
