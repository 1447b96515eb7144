/* SPDX-License-Identifier: MIT */
#include "collect/call_tree.h"

#include "collect/traced_names.h"
#include "profile/filter.h"
#include "profile/lanes.h"
#include "profile/timeline.h"
#include "stack/stack.h"
#include "util/clock.h"
#include "util/pair.h"
#include "util/text.h"

struct filling {
	const struct collection *collection;
	struct profile *profile;
	const struct call_tree *tree;
	GHashTable *rows;    /* by a function's key: the index of its row, plus one */
	GHashTable *callers; /* by a row's index and a frame: the caller's index, plus one */
	uint32_t *copies;    /* for each of the skeleton's nodes, its node in the profile */
	bool *is_shown;      /* for each of them, whether it is within a call that --match selects */
};

static uint32_t frame_of(const struct filling *filling, uint64_t key)
{
	return traced_names__frame(filling->collection->traced_names, key, filling->profile,
				   !filling->collection->options->no_lines);
}

static struct called_function *row_of(const struct filling *filling, uint64_t key)
{
	unsigned found = GPOINTER_TO_UINT(g_hash_table_lookup(filling->rows, (void *)key));

	return found ? &g_array_index(filling->profile->calls->functions, struct called_function, found - 1) : NULL;
}

/* A stack that was called stays in the profile, however short its calls were. */
static void add_time(struct profile *profile, uint32_t node, uint64_t ns)
{
	profile__add(profile, node, MAX((ns + NS_PER_US / 2) / NS_PER_US, 1));
}

/* Adds the time of calls for whose paths the source had no room. */
static void add_unplaced(const struct filling *filling, uint64_t key, uint64_t self_ns)
{
	struct profile *profile = filling->profile;
	uint32_t process = profile__intern(
		profile, &(struct function){.kind = KIND_PROCESS, .name = "any process", .file = ""}, 0);
	uint32_t node = profile__intern_node(profile, NO_NODE, process);

	node = profile__intern_node(profile, node, stack__marker(profile, MARKER_TRUNCATED));
	add_time(profile, profile__intern_node(profile, node, frame_of(filling, key)), self_ns);
}

static void add_row(struct filling *filling, uint64_t key, const struct traced_function *counted)
{
	const struct traced_name *name = traced_names__find(filling->collection->traced_names, key);
	struct calls *calls = filling->profile->calls;
	struct called_function *row;

	if (!call_view__shows(&filling->collection->options->view, name->function.name, name->path)) {
		filling->profile->filtered_out += (double)counted->unplaced_self_ns / NS_PER_US;
		return;
	}
	row = calls__add(calls, profile__intern(filling->profile, &name->function, name->first_line), name->path);
	g_hash_table_insert(filling->rows, (void *)key, GUINT_TO_POINTER(calls->functions->len));
	row->calls = counted->times.calls;
	row->total_ns = counted->times.total_ns;
	row->self_ns = counted->times.self_ns;
	row->resumes = counted->resumes;
	row->exceptions = counted->exceptions;
	row->unfinished = counted->unfinished;
	for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		struct latency_bucket bucket = {i ? histogram__lower_bound(i) : 0, histogram__lower_bound(i + 1),
						counted->histogram[i]};

		if (bucket.count)
			g_array_append_val(row->histogram, bucket);
	}
	if (counted->unplaced_self_ns)
		add_unplaced(filling, key, counted->unplaced_self_ns);
}

static void add_rows(struct filling *filling)
{
	const struct call_tree *tree = filling->tree;
	struct source *source = filling->collection->source;
	g_autoptr(GArray) keys = source->type->function_keys(source);
	struct traced_function counted;

	for (unsigned i = 0; i < keys->len; i++) {
		if (source->type->read_function(source, g_array_index(keys, uint64_t, i), &counted))
			add_row(filling, g_array_index(keys, uint64_t, i), &counted);
	}
	for (unsigned i = 0; i < tree->unfinished->len; i++) {
		const struct call_node *call = &g_array_index(tree->unfinished, struct call_node, i);
		struct called_function *row = row_of(filling, call->function);

		if (row) {
			row->total_ns += call->times.total_ns;
			row->self_ns += call->times.self_ns;
			row->unfinished++;
		}
	}
}

static void add_caller(const struct filling *filling, struct called_function *row, uint32_t frame,
		       const struct call_times *times)
{
	void *key = pair(row - (struct called_function *)filling->profile->calls->functions->data, frame);
	unsigned found = GPOINTER_TO_UINT(g_hash_table_lookup(filling->callers, key));
	struct caller *caller;

	if (!found) {
		found = g_array_append_vals(row->callers, &(struct caller){.frame = frame}, 1)->len;
		g_hash_table_insert(filling->callers, key, GUINT_TO_POINTER(found));
	}
	caller = &g_array_index(row->callers, struct caller, found - 1);
	caller->calls += times->calls;
	caller->total_ns += times->total_ns;
}

static void copy_node(const struct filling *filling, uint32_t index)
{
	const struct profile *skeleton = filling->tree->skeleton;
	const struct call_node *call = &g_array_index(filling->tree->nodes, struct call_node, index);
	const struct node *node = profile__node(skeleton, index);
	struct called_function *row = call->is_call ? row_of(filling, call->function) : NULL;
	uint32_t parent = node->parent == NO_NODE ? NO_NODE : filling->copies[node->parent];
	uint32_t frame = call->is_call ? frame_of(filling, call->function)
				       : profile__intern(filling->profile, profile__function_at(skeleton, index),
							 profile__frame(skeleton, node->frame)->line);

	filling->copies[index] = profile__intern_node(filling->profile, parent, frame);
	filling->is_shown[index] = row || (parent != NO_NODE && filling->is_shown[node->parent]);
	if (call->is_call && filling->is_shown[index])
		add_time(filling->profile, filling->copies[index], call->times.self_ns);
	else if (call->is_call)
		filling->profile->filtered_out += (double)call->times.self_ns / NS_PER_US;
	if (row && parent != NO_NODE)
		add_caller(filling, row, profile__node(filling->profile, parent)->frame, &call->times);
}

static void take_timeline(const struct filling *filling, struct call_tree *tree)
{
	struct timeline *timeline = g_steal_pointer(&tree->skeleton->timeline);
	struct span *spans = (struct span *)timeline->spans->data;
	uint64_t *outermost = (uint64_t *)tree->outermost->data;
	unsigned kept = 0;

	for (unsigned i = 0; i < timeline->spans->len; i++) {
		if (!filling->is_shown[spans[i].node])
			continue;
		outermost[kept] = outermost[i];
		spans[kept] = spans[i];
		spans[kept].node = filling->copies[spans[kept].node];
		kept++;
	}
	g_array_set_size(timeline->spans, kept);
	lanes__separate(timeline, outermost);
	timeline__free(filling->profile->timeline);
	filling->profile->timeline = timeline;
}

static void note_globs(struct profile *profile, const GPtrArray *globs)
{
	g_autoptr(GString) condition = g_string_new("calls of");
	g_autofree char *sanitized = NULL;

	for (unsigned i = 0; i < globs->len; i++)
		g_string_append_printf(condition, "%s '%s'", i ? " or" : "", (const char *)globs->pdata[i]);
	sanitized = text__from_string(condition->str);
	filter__add(profile, sanitized);
}

void call_results__fill(struct collection *collection, struct call_tree *tree)
{
	const struct call_view *view = &collection->options->view;
	struct counters counters = collection__counters(collection);
	struct profile *profile = collection->profile;
	g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) callers = g_hash_table_new(hash_pair, NULL);
	g_autofree uint32_t *copies = g_new(uint32_t, tree->nodes->len);
	g_autofree bool *is_shown = g_new(bool, tree->nodes->len);
	struct filling filling = {collection, profile, tree, rows, callers, copies, is_shown};

	profile->calls = calls__new();
	profile->calls->show_histograms = view->show_histograms;
	profile->calls->has_slow_probes = collection->source->trace.has_slow_probes;
	profile->calls->trap_ns = collection->source->trace.trap_ns;
	profile->calls->program_ns = counters.of[COUNT_probes_ns] / MAX(counters.of[COUNT_events_timed], 1);
	if (view->globs && view->globs->len)
		note_globs(profile, view->globs);
	add_rows(&filling);
	for (uint32_t i = 0; i < tree->nodes->len; i++)
		copy_node(&filling, i);
	calls__sort(profile->calls, profile, view->order);
	if (tree->skeleton->timeline) {
		take_timeline(&filling, tree);
		profile->timeline->dropped = counters.of[COUNT_timeline_dropped];
	}
}
