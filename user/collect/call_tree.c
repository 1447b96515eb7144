/* SPDX-License-Identifier: MIT */
#include "collect/call_tree.h"

#include <inttypes.h>

#include "collect/python_frames.h"
#include "profile/timeline.h"
#include "source/bpf/tracing.h"

struct open_entry {
	uint32_t number;
	struct open_call call;
};

struct gathering {
	const struct call_tree *tree;
	bool all;
	GArray *entries;
};

struct call_tree *call_tree__new(struct capture *capture, const struct code_cache *codes,
				 const struct sample_labels *places, struct counters *counters, bool no_lines)
{
	struct call_tree *tree = g_new(struct call_tree, 1);

	*tree = (struct call_tree){
		.skeleton = profile__new(),
		.nodes = g_array_new(FALSE, TRUE, sizeof(struct call_node)),
		.unfinished = g_array_new(FALSE, FALSE, sizeof(struct unfinished_call)),
		.outermost = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
		.capture = capture,
		.codes = codes,
		.places = places,
		.counters = counters,
		.no_lines = no_lines,
		.by_image = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
	};
	return tree;
}

void call_tree__free(struct call_tree *tree)
{
	if (!tree)
		return;
	profile__free(tree->skeleton);
	g_array_unref(tree->nodes);
	g_array_unref(tree->unfinished);
	g_array_unref(tree->outermost);
	g_hash_table_unref(tree->by_image);
	g_free(tree);
}

void call_tree__begin(struct call_tree *tree, uint64_t began_ns, bool keep_timeline)
{
	tree->began_ns = began_ns;
	tree->skeleton->timeline = keep_timeline ? timeline__new() : NULL;
}

static uint32_t node_of(const struct call_tree *tree, uint64_t image, uint64_t path)
{
	GHashTable *paths = g_hash_table_lookup(tree->by_image, (void *)image);
	void *node;

	return paths && g_hash_table_lookup_extended(paths, (void *)path, NULL, &node) ? GPOINTER_TO_UINT(node)
										       : NO_NODE;
}

static struct call_node *node_at(const struct call_tree *tree, uint32_t node)
{
	return &g_array_index(tree->nodes, struct call_node, node);
}

/* Where the path's own Python frames go. */
static uint32_t start_of(struct call_tree *tree, const struct call_path_record *record,
			 const struct sample_record *sample)
{
	uint32_t parent = node_of(tree, record->header.image, record->parent);
	const char *marker = NULL;
	struct place place;

	if (parent != NO_NODE || !sample_labels__find(tree->places, tree->skeleton, sample, &place))
		return parent;
	if (record->parent || sample->python_end == CHAIN_TRUNCATED)
		marker = MARKER_TRUNCATED;
	else if (sample->python_end == CHAIN_LACKS_CALLERS)
		marker = MARKER_PYTHON_MISSING;
	else if (sample->python_end != CHAIN_COMPLETE)
		marker = MARKER_TORN;
	else if (!sample->python_depth)
		marker = MARKER_NO_PYTHON;
	return marker ? profile__intern_node(tree->skeleton, place.root, stack__marker(tree->skeleton, marker))
		      : place.root;
}

void call_tree__add_path(struct call_tree *tree, const struct call_path_record *record)
{
	const struct sample_record *sample = (const struct sample_record *)(record + 1);
	const struct python_frame *frames = (const struct python_frame *)(sample + 1);
	g_autofree char *key = g_strdup_printf("%" PRIx64, (uint64_t)record->function);
	GHashTable *paths = g_hash_table_lookup(tree->by_image, (void *)record->header.image);
	uint32_t node = start_of(tree, record, sample);
	struct profile *skeleton = tree->skeleton;
	bool is_unnamed;

	for (unsigned i = sample->python_depth; i-- > 0;)
		node = profile__intern_node(
			skeleton, node,
			python_frames__name(skeleton, tree->codes, &frames[i], tree->no_lines, &is_unnamed));
	node = profile__intern_node(
		skeleton, node,
		profile__intern(skeleton, &(struct function){.kind = KIND_CYTHON, .name = key, .file = ""}, 0));
	g_array_set_size(tree->nodes, skeleton->nodes->len);
	node_at(tree, node)->is_call = true;
	node_at(tree, node)->function = record->function;

	if (!paths) {
		paths = g_hash_table_new(NULL, NULL);
		g_hash_table_insert(tree->by_image, (void *)record->header.image, paths);
	}
	g_hash_table_insert(paths, (void *)record->id, GUINT_TO_POINTER(node));
}

static void meet_thread(struct call_tree *tree, const struct call_record *record)
{
	struct sample_record sample = {.header = record->header,
				       .time_ns = record->began_ns + record->duration_ns,
				       .pthread = record->pthread};

	memcpy(sample.thread_name, record->thread_name, sizeof(sample.thread_name));
	sample_labels__meet_thread(tree->places, tree->skeleton, &sample);
}

void call_tree__add_call(struct call_tree *tree, const struct call_record *record)
{
	struct timeline *timeline = tree->skeleton->timeline;
	struct span span = {
		.start_ns = record->began_ns - MIN(record->began_ns, tree->began_ns),
		.duration_ns = record->duration_ns,
		.node = node_of(tree, record->header.image, record->path),
	};

	meet_thread(tree, record);
	if (span.node != NO_NODE &&
	    sample_labels__find_thread(tree->places, timeline, &record->header, record->thread_name, &span.thread) &&
	    timeline__add(timeline, &span))
		g_array_append_val(tree->outermost, record->outermost_began_ns);
	else
		tree->counters->of[COUNT_timeline_dropped]++;
}

static void add_times(struct call_times *sum, const struct call_times *times)
{
	sum->calls += times->calls;
	sum->total_ns += times->total_ns;
	sum->self_ns += times->self_ns;
}

/* A call begins after the one that makes it, so this puts each before its parent. */
static int latest_first(const void *left, const void *right)
{
	const struct open_entry *a = left, *b = right;

	return (a->call.began_ns < b->call.began_ns) - (a->call.began_ns > b->call.began_ns);
}

/* As the kernel does with a call whose end it did not see: it lasted until it was last known to be running. */
static void close_call(struct call_tree *tree, const struct open_entry *entry, struct open_entry *parent)
{
	const struct open_call *call = &entry->call;
	uint64_t total_ns = call->seen_ns - call->began_ns;
	uint32_t node = node_of(tree, call->image, call->path);
	struct unfinished_call unfinished = {
		.function = call->function,
		.times = {.total_ns = call->is_recursive ? 0 : total_ns,
			  .self_ns = total_ns - MIN(call->children_ns, total_ns)},
	};

	if (parent) {
		parent->call.children_ns += total_ns;
		parent->call.seen_ns = MAX(parent->call.seen_ns, call->seen_ns);
	}
	if (node != NO_NODE)
		add_times(&node_at(tree, node)->times, &unfinished.times);
	g_array_append_val(tree->unfinished, unfinished);
	tree->counters->of[COUNT_calls_unfinished]++;
	tree->counters->of[COUNT_timeline_dropped] += tree->skeleton->timeline != NULL;
}

static bool is_due(const struct call_tree *tree, uint64_t image, bool all)
{
	return all ||
	       (g_hash_table_contains(tree->by_image, (void *)image) && !images__find(tree->places->images, image));
}

static bool gather(void *context, uint32_t number, const struct open_call *call)
{
	const struct gathering *gathering = context;
	bool is_taken = is_due(gathering->tree, call->image, gathering->all);

	if (is_taken)
		g_array_append_vals(gathering->entries, &(struct open_entry){.number = number, .call = *call}, 1);
	return is_taken;
}

static void close_open_calls(struct call_tree *tree, bool all)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct open_entry));
	g_autoptr(GHashTable) by_number = g_hash_table_new(g_int_hash, g_int_equal);

	tracing__take_open_calls(tree->capture, gather,
				 &(struct gathering){.tree = tree, .all = all, .entries = entries});
	g_array_sort(entries, latest_first);
	for (unsigned i = 0; i < entries->len; i++)
		g_hash_table_add(by_number, &g_array_index(entries, struct open_entry, i));
	for (unsigned i = 0; i < entries->len; i++) {
		const struct open_entry *entry = &g_array_index(entries, struct open_entry, i);

		close_call(tree, entry, g_hash_table_lookup(by_number, &entry->call.parent));
	}
}

static void take_path(void *id, void *node, void *context)
{
	struct call_tree *tree = context;
	struct call_times times;

	if (tracing__take_path(tree->capture, (uint64_t)id, &times))
		add_times(&node_at(tree, GPOINTER_TO_UINT(node))->times, &times);
}

void call_tree__harvest(struct call_tree *tree, bool all)
{
	g_autoptr(GPtrArray) due = g_ptr_array_new();
	GHashTableIter images;
	void *image;

	for (g_hash_table_iter_init(&images, tree->by_image); g_hash_table_iter_next(&images, &image, NULL);) {
		if (is_due(tree, (uint64_t)image, all))
			g_ptr_array_add(due, image);
	}
	if (due->len || all)
		close_open_calls(tree, all);
	for (unsigned i = 0; i < due->len; i++) {
		g_hash_table_foreach(g_hash_table_lookup(tree->by_image, due->pdata[i]), take_path, tree);
		g_hash_table_remove(tree->by_image, due->pdata[i]);
	}
}
