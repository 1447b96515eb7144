/* SPDX-License-Identifier: MIT */
#include "profile/lanes.h"

#include <stdlib.h>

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

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return (a->thread > b->thread) - (a->thread < b->thread)
		       ?: (a->call_tree > b->call_tree) - (a->call_tree < b->call_tree);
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

void lanes__separate(struct timeline *timeline, const uint64_t *call_trees)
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
