/* SPDX-License-Identifier: MIT */
#include "profile/slices.h"

#include <string.h>

#include "util/compare.h"

struct walk {
	const struct profile *profile;
	const struct slice_visitor *visitor;
	void *context;
	uint32_t *depths; /* for each node, how many frames of its stack are slices */
};

static uint64_t end_of(const struct span *span)
{
	return span->start_ns + span->duration_ns;
}

static uint32_t parent_of(const struct walk *walk, uint32_t node)
{
	return profile__node(walk->profile, node)->parent;
}

/* On a timeline the process frames are no slices, since each track is named for its process. */
static uint32_t *find_depths(const struct profile *profile)
{
	uint32_t *depths = g_new(uint32_t, profile->nodes->len);

	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		uint32_t parent = profile__node(profile, i)->parent;
		uint32_t above = parent == NO_NODE ? 0 : depths[parent];

		depths[i] =
			above + (above || !profile->timeline || profile__function_at(profile, i)->kind != KIND_PROCESS);
	}
	return depths;
}

/* Returns how many slices two stacks share. A function that moves to another line goes on, but its callees end. */
static uint32_t shared_depth(const struct walk *walk, uint32_t a, uint32_t b)
{
	while (walk->depths[a] > walk->depths[b])
		a = parent_of(walk, a);
	while (walk->depths[b] > walk->depths[a])
		b = parent_of(walk, b);
	while (walk->depths[a] > 1 && parent_of(walk, a) != parent_of(walk, b)) {
		a = parent_of(walk, a);
		b = parent_of(walk, b);
	}
	if (!walk->depths[a])
		return 0;
	return walk->depths[a] - (profile__function_at(walk->profile, a) != profile__function_at(walk->profile, b));
}

/*
 * Each CPU has its own ticks, and a thread moves between CPUs, so a sample that begins within a quarter period of the
 * last one's end is moved to begin there. Returns for each sample how many slices continue from the previous one.
 */
static uint32_t *join_samples(const struct walk *walk, struct span *spans, size_t count)
{
	uint32_t *kept = g_new0(uint32_t, count);

	for (size_t i = 1; i < count; i++) {
		uint64_t joint = end_of(&spans[i - 1]), end = MAX(end_of(&spans[i]), joint);

		if (spans[i].start_ns > joint + walk->profile->period / 4)
			continue;
		spans[i].start_ns = joint;
		spans[i].duration_ns = end - joint;
		kept[i] = shared_depth(walk, spans[i - 1].node, spans[i].node);
	}
	return kept;
}

static void visit_samples(const struct walk *walk, struct span *spans, size_t count)
{
	g_autofree uint32_t *kept = join_samples(walk, spans, count);
	g_autoptr(GArray) begun = g_array_new(FALSE, FALSE, sizeof(struct slice));

	for (size_t i = 0; i < count; i++) {
		uint32_t node = spans[i].node;
		size_t last = i;

		/* This goes outwards, because a caller's slice lasts at least as long as its callee's. */
		g_array_set_size(begun, 0);
		for (uint32_t depth = walk->depths[node]; depth-- > kept[i]; node = parent_of(walk, node)) {
			struct slice slice = {.start = spans[i].start_ns, .node = node, .depth = depth};

			while (last + 1 < count && kept[last + 1] > depth)
				last++;
			slice.end = end_of(&spans[last]);
			g_array_append_val(begun, slice);
		}
		for (unsigned k = begun->len; k-- > 0;)
			walk->visitor->slice(walk->context, &g_array_index(begun, struct slice, k));
	}
}

static void visit_calls(const struct walk *walk, const struct span *spans, size_t count)
{
	g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	for (size_t i = 0; i < count; i++) {
		struct slice slice = {.start = spans[i].start_ns, .end = end_of(&spans[i]), .node = spans[i].node};

		while (ends->len && g_array_index(ends, uint64_t, ends->len - 1) <= slice.start)
			g_array_set_size(ends, ends->len - 1);
		slice.depth = ends->len;
		g_array_append_val(ends, slice.end);
		walk->visitor->slice(walk->context, &slice);
	}
}

/* Of two spans that start together, the outer one comes first. */
static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return COMPARE(a->thread, b->thread) ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a->node, b->node);
}

/* Siblings are sorted by name, so that the lines of one function are neighbours. */
static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct profile *profile = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct function *first = profile__function_at(profile, a), *second = profile__function_at(profile, b);

	/* Adding 1 puts NO_NODE first. */
	return COMPARE(profile__node(profile, a)->parent + 1, profile__node(profile, b)->parent + 1) ?: strcmp(first->name, second->name) ?: strcmp(first->file, second->file);
}

/* Returns where each node's self time begins, in a layout where the time of its callees follows that. */
static uint64_t *lay_out(const struct profile *profile)
{
	uint32_t count = profile->nodes->len;
	g_autoptr(GArray) order = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), count);
	g_autofree uint64_t *totals = g_new0(uint64_t, count);
	uint64_t *starts = g_new0(uint64_t, count), at = 0;
	uint32_t last_parent = NO_NODE;

	for (uint32_t i = count; i-- > 0;) {
		const struct node *node = profile__node(profile, i);

		totals[i] += node->self;
		if (node->parent != NO_NODE)
			totals[node->parent] += totals[i];
		g_array_append_val(order, i);
	}
	g_array_sort_with_data(order, compare_nodes, (void *)profile);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t node = g_array_index(order, uint32_t, i), parent = profile__node(profile, node)->parent;

		if (parent != last_parent)
			at = starts[parent] + profile__node(profile, parent)->self;
		last_parent = parent;
		starts[node] = at;
		at += totals[node];
	}
	return starts;
}

/* Returns a span for each stack that has self time. */
static GArray *spans_of_stacks(const struct profile *profile)
{
	GArray *spans = g_array_new(FALSE, FALSE, sizeof(struct span));
	g_autofree uint64_t *starts = lay_out(profile);
	uint64_t period = MAX(profile->period, 1);

	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		struct span span = {starts[i] * period, profile__node(profile, i)->self * period, .node = i};

		if (span.duration_ns)
			g_array_append_val(spans, span);
	}
	return spans;
}

void slices__visit(const struct profile *profile, const struct slice_visitor *visitor, void *context)
{
	const struct timeline *timeline = profile->timeline;
	struct timeline_thread all = {1, 1, .process = profile->title, .name = "all stacks, not in time order"};
	const struct timeline_thread *threads = timeline ? (struct timeline_thread *)timeline->threads->data : &all;
	g_autoptr(GArray) sorted = timeline ? g_array_copy(timeline->spans) : spans_of_stacks(profile);
	struct span *spans = (struct span *)sorted->data;
	g_autofree uint32_t *depths = find_depths(profile);
	struct walk walk = {.profile = profile, .visitor = visitor, .context = context, .depths = depths};

	g_array_sort(sorted, compare_spans);
	for (size_t first = 0, end = 0; first < sorted->len; first = end) {
		while (end < sorted->len && spans[end].thread == spans[first].thread)
			end++;
		visitor->begin_track(context, &threads[spans[first].thread]);
		if (timeline && profile__type(profile)->has_exact_spans)
			visit_calls(&walk, spans + first, end - first);
		else
			visit_samples(&walk, spans + first, end - first);
		if (visitor->end_track)
			visitor->end_track(context);
	}
}
