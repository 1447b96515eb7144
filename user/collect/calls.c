/* SPDX-License-Identifier: MIT */
/*
 * The mode of `krait trace`. The source counts and times the calls by path, and sends a record only for a path's first
 * call. A path's counts are taken when its process has ended, which makes room for the paths of other processes.
 */
#include <inttypes.h>

#include "collect/python_frames.h"
#include "collect/sample_labels.h"
#include "collect/traced_names.h"
#include "profile/filter.h"
#include "profile/timeline.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/text.h"

struct call_node {
	bool is_call; /* of a traced function. Other nodes are Python frames, markers and roots. */
	uint64_t function;
	struct call_times times;
	uint32_t copy; /* its node in the profile, once that is filled */
	bool is_shown; /* It is within a call that --match selects. */
};

/* The collector's state: the call paths of all processes. */
struct call_tree {
	/* A profile that holds only the tree. A Cython frame is named by its key, since symbolizing it is slow. */
	struct profile *skeleton;
	GArray *nodes; /* a struct call_node for each of the skeleton's nodes */
	/* A struct call_node for each call that never ended, whose time is not yet in its function's sums. */
	GArray *unfinished;
	GArray *outermost;    /* for each span on the skeleton's timeline, when the outermost call around it began */
	GHashTable *by_image; /* each a table from a path's id to its node */
	GHashTable *rows;     /* by a function's key: the index of its row in the profile's table, plus one */
	GHashTable *callers;  /* by a pair of a row and a frame: the caller's index in that row, plus one */
};

#define CALL_AT(tree, node) (&g_array_index((tree)->nodes, struct call_node, node))

static void *new_state(struct collection *collection)
{
	struct call_tree *tree = g_new(struct call_tree, 1);

	*tree = (struct call_tree){
		.skeleton = profile__new(),
		.nodes = g_array_new(FALSE, TRUE, sizeof(struct call_node)),
		.unfinished = g_array_new(FALSE, FALSE, sizeof(struct call_node)),
		.outermost = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
		.by_image = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
		.rows = g_hash_table_new(NULL, NULL),
		.callers = g_hash_table_new(hash_pair, NULL),
	};
	tree->skeleton->timeline = collection->options->keep_timeline ? timeline__new() : NULL;
	return tree;
}

static void free_state(void *state)
{
	struct call_tree *tree = state;

	profile__free(tree->skeleton);
	g_array_unref(tree->nodes);
	g_array_unref(tree->unfinished);
	g_array_unref(tree->outermost);
	g_hash_table_unref(tree->by_image);
	g_hash_table_unref(tree->rows);
	g_hash_table_unref(tree->callers);
	g_free(tree);
}

static uint32_t node_of(const struct call_tree *tree, uint64_t image, uint64_t path)
{
	GHashTable *paths = g_hash_table_lookup(tree->by_image, (void *)image);
	void *node;

	return paths && g_hash_table_lookup_extended(paths, (void *)path, NULL, &node) ? GPOINTER_TO_UINT(node)
										       : NO_NODE;
}

/* Returns the node under which the path's own Python frames go. */
static uint32_t start_of(struct collection *collection, const struct call_path_record *record,
			 const struct sample_record *sample)
{
	struct call_tree *tree = collection->state;
	uint32_t parent = node_of(tree, record->header.image, record->parent);
	struct attribution attribution;
	const char *marker = NULL;

	if (parent != NO_NODE || !sample_labels__find(collection, tree->skeleton, sample, &attribution))
		return parent;
	if (record->parent || sample->python_end == CHAIN_TRUNCATED)
		marker = MARKER_TRUNCATED;
	else if (sample->python_end == CHAIN_LACKS_CALLERS)
		marker = MARKER_PYTHON_MISSING;
	else if (sample->python_end != CHAIN_COMPLETE)
		marker = MARKER_TORN;
	else if (!sample->python_depth)
		marker = MARKER_NO_PYTHON;
	return marker ? profile__intern_node(tree->skeleton, attribution.root, stack__marker(tree->skeleton, marker))
		      : attribution.root;
}

static void add_path(struct collection *collection, const struct call_path_record *record)
{
	const struct sample_record *sample = (const struct sample_record *)(record + 1);
	const struct python_frame *frames = (const struct python_frame *)(sample + 1);
	g_autofree char *key = g_strdup_printf("%" PRIx64, (uint64_t)record->function);
	struct call_tree *tree = collection->state;
	GHashTable *paths = g_hash_table_lookup(tree->by_image, (void *)record->header.image);
	uint32_t node = start_of(collection, record, sample);
	struct profile *skeleton = tree->skeleton;
	struct stack_namer namer = {.profile = skeleton, .no_lines = collection->options->no_lines};
	unsigned depth = sample->python_depth;
	g_autofree uint32_t *named = g_new(uint32_t, depth);
	bool is_unnamed;

	for (unsigned i = 0; i < depth; i++)
		named[i] =
			python_frames__name(&namer, collection->processes->codes, &frames[depth - 1 - i], &is_unnamed);
	depth = imports__fold(skeleton, named, depth);
	for (unsigned i = 0; i < depth; i++)
		node = profile__intern_node(skeleton, node, named[i]);
	node = profile__intern_node(
		skeleton, node,
		profile__intern(skeleton, &(struct function){.kind = KIND_CYTHON, .name = key, .file = ""}, 0));
	g_array_set_size(tree->nodes, skeleton->nodes->len);
	CALL_AT(tree, node)->is_call = true;
	CALL_AT(tree, node)->function = record->function;

	if (!paths) {
		paths = g_hash_table_new(NULL, NULL);
		g_hash_table_insert(tree->by_image, (void *)record->header.image, paths);
	}
	g_hash_table_insert(paths, (void *)record->id, GUINT_TO_POINTER(node));
}

static void add_to_timeline(struct collection *collection, const struct call_record *record)
{
	struct call_tree *tree = collection->state;
	struct sample_record sample = {.header = record->header,
				       .time_ns = record->began_ns + record->duration_ns,
				       .pthread = record->pthread};
	struct span span = {
		.start_ns = record->began_ns - MIN(record->began_ns, collection->began_ns),
		.duration_ns = record->duration_ns,
		.node = node_of(tree, record->header.image, record->path),
	};

	memcpy(sample.thread_name, record->thread_name, sizeof(sample.thread_name));
	sample_labels__name_thread(collection, tree->skeleton, &sample);
	if (span.node != NO_NODE && sample_labels__find_track(collection, tree->skeleton, &sample, &span.thread) &&
	    timeline__add(tree->skeleton->timeline, &span))
		g_array_append_val(tree->outermost, record->outermost_began_ns);
	else
		collection->counters->of[COUNT_timeline_dropped]++;
}

static void add(struct collection *collection, const struct raw_record *record)
{
	if (record->header->type == RECORD_CALL_PATH)
		add_path(collection, (const struct call_path_record *)record->header);
	else if (record->header->type == RECORD_CALL)
		add_to_timeline(collection, (const struct call_record *)record->header);
}

static void add_times(struct call_tree *tree, uint32_t node, const struct call_times *times)
{
	struct call_times *sum = &CALL_AT(tree, node)->times;

	sum->calls += times->calls;
	sum->total_ns += times->total_ns;
	sum->self_ns += times->self_ns;
}

/* A call whose end was not seen counts until it was last known to be running, as it does in the BPF programs. */
static void close_call(struct collection *collection, const struct open_call *call, struct numbered_call *parent)
{
	struct call_tree *tree = collection->state;
	uint64_t total_ns = call->seen_ns - call->began_ns;
	uint32_t node = node_of(tree, call->image, call->path);
	struct call_node unfinished = {
		.function = call->function,
		.times = {.total_ns = call->is_recursive ? 0 : total_ns,
			  .self_ns = total_ns - MIN(call->children_ns, total_ns)},
	};

	if (parent) {
		parent->call.children_ns += total_ns;
		parent->call.seen_ns = MAX(parent->call.seen_ns, call->seen_ns);
	}
	if (node != NO_NODE)
		add_times(tree, node, &unfinished.times);
	g_array_append_val(tree->unfinished, unfinished);
	collection->counters->of[COUNT_calls_unfinished]++;
	collection->counters->of[COUNT_timeline_dropped] += tree->skeleton->timeline != NULL;
}

/* A call begins after its caller, so this order puts each before its parent. */
static int latest_first(const void *left, const void *right)
{
	const struct numbered_call *a = left, *b = right;

	return (a->call.began_ns < b->call.began_ns) - (a->call.began_ns > b->call.began_ns);
}

/* Takes the open calls and the counts of a set of images, or of all if that is NULL. */
static void take_counts(struct collection *collection, GHashTable *images)
{
	struct source *source = collection->source;
	struct call_tree *tree = collection->state;
	g_autoptr(GArray) calls = source->type->take_open_calls(source, images);
	g_autoptr(GHashTable) by_number = g_hash_table_new(NULL, NULL);
	struct numbered_call *open = (struct numbered_call *)calls->data;
	GHashTableIter each_image, each_path;
	void *image, *paths, *id, *node;
	struct call_times times;

	g_array_sort(calls, latest_first);
	for (unsigned i = 0; i < calls->len; i++)
		g_hash_table_insert(by_number, GUINT_TO_POINTER(open[i].number), &open[i]);
	for (unsigned i = 0; i < calls->len; i++)
		close_call(collection, &open[i].call,
			   g_hash_table_lookup(by_number, GUINT_TO_POINTER(open[i].call.parent)));
	for (g_hash_table_iter_init(&each_image, tree->by_image);
	     g_hash_table_iter_next(&each_image, &image, &paths);) {
		if (images && !g_hash_table_contains(images, image))
			continue;
		for (g_hash_table_iter_init(&each_path, paths); g_hash_table_iter_next(&each_path, &id, &node);) {
			if (source->type->take_path(source, (uint64_t)id, &times))
				add_times(tree, GPOINTER_TO_UINT(node), &times);
		}
		g_hash_table_iter_remove(&each_image);
	}
}

/* Takes the counts of the processes that have ended. */
static void update(struct collection *collection)
{
	g_autoptr(GList) images = g_hash_table_get_keys(((struct call_tree *)collection->state)->by_image);
	g_autoptr(GHashTable) ended = g_hash_table_new(NULL, NULL);

	for (const GList *image = images; image; image = image->next) {
		if (!processes__find(collection->processes, (uint64_t)image->data))
			g_hash_table_add(ended, image->data);
	}
	if (g_hash_table_size(ended))
		take_counts(collection, ended);
}

static struct called_function *row_of(const struct call_tree *tree, const struct profile *profile, uint64_t key)
{
	unsigned found = GPOINTER_TO_UINT(g_hash_table_lookup(tree->rows, (void *)key));

	return found ? &g_array_index(profile->calls->functions, struct called_function, found - 1) : NULL;
}

/* A stack that was called stays in the profile, however short its calls were. */
static void add_self_time(struct profile *profile, uint32_t node, uint64_t ns)
{
	profile__add(profile, node, MAX((ns + NS_PER_US / 2) / NS_PER_US, 1));
}

/* Adds the time of calls whose callers are unknown, because the source's table of paths was full. */
static void add_unplaced(struct profile *profile, uint32_t frame, uint64_t self_ns)
{
	struct function process = {.kind = KIND_PROCESS, .name = "any process", .file = ""};
	uint32_t node = profile__intern_node(profile, NO_NODE, profile__intern(profile, &process, 0));

	node = profile__intern_node(profile, node, stack__marker(profile, MARKER_TRUNCATED));
	add_self_time(profile, profile__intern_node(profile, node, frame), self_ns);
}

static void add_row(struct collection *collection, uint64_t key, const struct traced_function *counted)
{
	const struct traced_name *name = traced_names__find(collection, key);
	struct profile *profile = collection->profile;
	struct call_tree *tree = collection->state;
	struct called_function *row;

	if (!call_view__shows(&collection->options->view, name->function.name, name->path)) {
		profile->filtered_out += (double)counted->unplaced_self_ns / NS_PER_US;
		return;
	}
	row = calls__add(profile->calls, profile__intern(profile, &name->function, name->first_line), name->path);
	g_hash_table_insert(tree->rows, (void *)key, GUINT_TO_POINTER(profile->calls->functions->len));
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
		add_unplaced(profile, traced_names__frame(collection, key, !collection->options->no_lines),
			     counted->unplaced_self_ns);
}

static void add_rows(struct collection *collection, const struct call_tree *tree)
{
	struct source *source = collection->source;
	g_autoptr(GArray) keys = source->type->function_keys(source);
	struct traced_function counted;

	for (unsigned i = 0; i < keys->len; i++) {
		if (source->type->read_function(source, g_array_index(keys, uint64_t, i), &counted))
			add_row(collection, g_array_index(keys, uint64_t, i), &counted);
	}
	for (unsigned i = 0; i < tree->unfinished->len; i++) {
		const struct call_node *call = &g_array_index(tree->unfinished, struct call_node, i);
		struct called_function *row = row_of(tree, collection->profile, call->function);

		if (row) {
			row->total_ns += call->times.total_ns;
			row->self_ns += call->times.self_ns;
			row->unfinished++;
		}
	}
}

static void add_caller(struct call_tree *tree, struct called_function *row, uint32_t frame,
		       const struct call_node *call)
{
	void *key = pair(GPOINTER_TO_UINT(g_hash_table_lookup(tree->rows, (void *)call->function)), frame);
	unsigned found = GPOINTER_TO_UINT(g_hash_table_lookup(tree->callers, key));

	if (!found) {
		found = g_array_append_vals(row->callers, &(struct caller){.frame = frame}, 1)->len;
		g_hash_table_insert(tree->callers, key, GUINT_TO_POINTER(found));
	}
	g_array_index(row->callers, struct caller, found - 1).calls += call->times.calls;
	g_array_index(row->callers, struct caller, found - 1).total_ns += call->times.total_ns;
}

/* Copies one of the skeleton's nodes into the profile. Its parent must have been copied. */
static void copy_node(struct collection *collection, struct call_tree *tree, uint32_t index)
{
	struct profile *profile = collection->profile;
	struct call_node *call = CALL_AT(tree, index);
	const struct node *node = profile__node(tree->skeleton, index);
	const struct call_node *parent = node->parent == NO_NODE ? NULL : CALL_AT(tree, node->parent);
	struct called_function *row = call->is_call ? row_of(tree, profile, call->function) : NULL;
	uint32_t frame = call->is_call ? traced_names__frame(collection, call->function, !collection->options->no_lines)
				       : profile__intern(profile, profile__function_at(tree->skeleton, index),
							 profile__frame(tree->skeleton, node->frame)->line);

	call->copy = profile__intern_node(profile, parent ? parent->copy : NO_NODE, frame);
	call->is_shown = row || (parent && parent->is_shown);
	if (call->is_call && call->is_shown)
		add_self_time(profile, call->copy, call->times.self_ns);
	else if (call->is_call)
		profile->filtered_out += (double)call->times.self_ns / NS_PER_US;
	if (row && parent)
		add_caller(tree, row, profile__node(profile, parent->copy)->frame, call);
}

/* Takes the skeleton's timeline, without the calls that --match leaves out. */
static struct timeline *take_timeline(struct call_tree *tree)
{
	struct timeline *timeline = g_steal_pointer(&tree->skeleton->timeline);
	struct span *spans = (struct span *)timeline->spans->data;
	uint64_t *outermost = (uint64_t *)tree->outermost->data;
	unsigned kept = 0;

	for (unsigned i = 0; i < timeline->spans->len; i++) {
		const struct call_node *call = CALL_AT(tree, spans[i].node);

		if (!call->is_shown)
			continue;
		outermost[kept] = outermost[i];
		spans[kept] = spans[i];
		spans[kept++].node = call->copy;
	}
	g_array_set_size(timeline->spans, kept);
	timeline__separate_lanes(timeline, outermost);
	return timeline;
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

/* Fills the profile with the stacks and their self time, the table of functions, and the timeline. */
static void finish(struct collection *collection)
{
	const struct call_view *view = &collection->options->view;
	struct counters counters = collection__counters(collection);
	struct profile *profile = collection->profile;
	struct call_tree *tree = collection->state;

	take_counts(collection, NULL);
	profile->calls = calls__new();
	profile->calls->show_histograms = view->show_histograms;
	profile->calls->has_slow_probes = collection->source->trace.has_slow_probes;
	profile->calls->trap_ns = collection->source->trace.trap_ns;
	profile->calls->program_ns = counters.of[COUNT_probes_ns] / MAX(counters.of[COUNT_events_timed], 1);
	if (view->globs && view->globs->len)
		note_globs(profile, view->globs);
	add_rows(collection, tree);
	for (uint32_t i = 0; i < tree->nodes->len; i++)
		copy_node(collection, tree, i);
	calls__sort(profile->calls, profile, view->order);
	if (profile->timeline) {
		timeline__free(profile->timeline);
		profile->timeline = take_timeline(tree);
		profile->timeline->dropped = collection__counters(collection).of[COUNT_timeline_dropped];
	}
}

static char *describe_progress(const struct counters *counters)
{
	return g_strdup_printf("%llu calls, with probes in %llu Python process%s", counters->of[COUNT_calls],
			       counters->of[COUNT_processes_probed],
			       counters->of[COUNT_processes_probed] == 1 ? "" : "es");
}

const struct collector calls_collector = {
	.action = "tracing",
	.sample_type = SAMPLE_TYPE_TRACED,
	.needs = SOURCE_OPEN_CALLS | SOURCE_CALL_COUNTS,
	.new_state = new_state,
	.free_state = free_state,
	.add = add,
	.update = update,
	.finish = finish,
	.describe_progress = describe_progress,
};
