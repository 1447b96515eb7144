/* SPDX-License-Identifier: MIT */
/*
 * The mode of `krait trace`. The source counts and times the calls by path, and sends a record only for a path's first
 * call. A path's counts are taken when its process has ended, which makes room for the paths of other processes.
 */
#include <inttypes.h>

#include "collect/call_tree.h"
#include "collect/python_frames.h"
#include "profile/timeline.h"

static void *new_state(struct collection *collection)
{
	struct call_tree *tree = g_new(struct call_tree, 1);

	*tree = (struct call_tree){
		.skeleton = profile__new(),
		.nodes = g_array_new(FALSE, TRUE, sizeof(struct call_node)),
		.unfinished = g_array_new(FALSE, FALSE, sizeof(struct call_node)),
		.outermost = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
		.by_image = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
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

	if (parent != NO_NODE || !sample_labels__find(&collection->labels, tree->skeleton, sample, &attribution))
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
	bool is_unnamed;

	for (unsigned i = sample->python_depth; i-- > 0;)
		node = profile__intern_node(skeleton, node,
					    python_frames__name(skeleton, collection->processes->codes, &frames[i],
								collection->options->no_lines, &is_unnamed));
	node = profile__intern_node(
		skeleton, node,
		profile__intern(skeleton, &(struct function){.kind = KIND_CYTHON, .name = key, .file = ""}, 0));
	g_array_set_size(tree->nodes, skeleton->nodes->len);
	g_array_index(tree->nodes, struct call_node, node).is_call = true;
	g_array_index(tree->nodes, struct call_node, node).function = record->function;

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
	sample_labels__update_thread(&collection->labels, tree->skeleton, &sample);
	if (span.node != NO_NODE &&
	    sample_labels__find_track(&collection->labels, tree->skeleton->timeline, &sample, &span.thread) &&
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
	struct call_times *sum = &g_array_index(tree->nodes, struct call_node, node).times;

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

static void finish(struct collection *collection)
{
	take_counts(collection, NULL);
	call_results__fill(collection, collection->state);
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
