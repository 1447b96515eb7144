/* SPDX-License-Identifier: MIT */
#include "profile/profile.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "profile/calls.h"
#include "profile/timeline.h"
#include "util/clock.h"
#include "util/pair_index.h"

struct hashed_function {
	uint64_t hash;
	uint32_t function; /* plus one */
};

/* The values of the hash tables are indexes plus one, since NULL means absent. */
struct profile_indexes {
	uint64_t serial;
	GHashTable *modules; /* a set */
	GHashTable *functions;
	struct pair_index hashes; /* of struct hashed_function */
	struct pair_index frames;
	struct pair_index nodes;
	struct pair_index samples;
	GHashTable *label_sets;
	GStringChunk *strings;
};

static guint hash_function(const void *key)
{
	const struct function *function = key;

	return XXH3_64bits(function->name, strlen(function->name)) * 31 +
	       XXH3_64bits(function__path(function), strlen(function__path(function)));
}

static guint hash_module(const void *module)
{
	return g_str_hash(((const struct module *)module)->name);
}

/* Copies of one build in several places are one module. */
static gboolean equal_modules(const void *left, const void *right)
{
	const struct module *a = left, *b = right;

	if (!a || !b)
		return a == b;
	return strcmp(a->name, b->name) == 0 && strcmp(a->build_id, b->build_id) == 0 &&
	       (*a->build_id || strcmp(a->path, b->path) == 0);
}

static gboolean equal_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return a->kind == b->kind && strcmp(a->name, b->name) == 0 &&
	       strcmp(function__path(a), function__path(b)) == 0 && g_strcmp0(a->source, b->source) == 0 &&
	       equal_modules(a->module, b->module);
}

/* The strings of a set are interned by the time that it is looked up, so its bytes identify it. */
static size_t size_of_labels(unsigned count)
{
	return sizeof(struct label_set) + count * sizeof(struct label);
}

struct profile *profile__new(void)
{
	static _Atomic uint64_t profiles;
	struct profile *profile = g_new0(struct profile, 1);

	profile->coverage = COVERS_UNKNOWN;
	profile->functions = g_ptr_array_new_with_free_func(g_free);
	profile->frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
	profile->nodes = g_array_new(FALSE, FALSE, sizeof(struct node));
	profile->label_sets = g_ptr_array_new_with_free_func(g_free);
	profile->samples = g_array_new(FALSE, FALSE, sizeof(struct labelled_sample));
	profile->indexes = g_new(struct profile_indexes, 1);
	*profile->indexes = (struct profile_indexes){
		.serial = ++profiles,
		.modules = g_hash_table_new_full(hash_module, equal_modules, g_free, NULL),
		.functions = g_hash_table_new(hash_function, equal_functions),
		.hashes = pair_index__of(g_array_new(FALSE, FALSE, sizeof(struct hashed_function))),
		.frames = pair_index__of(profile->frames),
		.nodes = pair_index__of(profile->nodes),
		.samples = pair_index__of(profile->samples),
		.label_sets = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
		.strings = g_string_chunk_new(BUFSIZ),
	};
	return profile;
}

static void free_side(struct profile *profile)
{
	if (!profile)
		return;
	g_hash_table_unref(profile->indexes->modules);
	g_hash_table_unref(profile->indexes->functions);
	g_array_unref(profile->indexes->hashes.array);
	pair_index__clear(&profile->indexes->hashes);
	pair_index__clear(&profile->indexes->frames);
	pair_index__clear(&profile->indexes->nodes);
	pair_index__clear(&profile->indexes->samples);
	g_hash_table_unref(profile->indexes->label_sets);
	g_string_chunk_free(profile->indexes->strings);
	g_free(profile->indexes);
	g_ptr_array_unref(profile->functions);
	g_array_unref(profile->frames);
	g_array_unref(profile->nodes);
	g_ptr_array_unref(profile->label_sets);
	g_array_unref(profile->samples);
	timeline__free(profile->timeline);
	calls__free(profile->calls);
	g_free(profile->title);
	g_free(profile->host);
	g_free(profile->filter);
	g_free(profile);
}

void profile__free(struct profile *profile)
{
	if (profile)
		free_side(profile->base);
	free_side(profile);
}

static const struct module *intern_module(struct profile_indexes *indexes, const struct module *wanted)
{
	struct module *module = g_hash_table_lookup(indexes->modules, wanted);

	if (!module) {
		module = g_new(struct module, 1);
		*module = (struct module){
			.name = g_string_chunk_insert_const(indexes->strings, wanted->name),
			.path = g_string_chunk_insert(indexes->strings, wanted->path),
			.build_id = g_string_chunk_insert(indexes->strings, wanted->build_id),
		};
		g_hash_table_add(indexes->modules, module);
	}
	return module;
}

static uint32_t intern_function(struct profile *profile, const struct function *wanted)
{
	struct profile_indexes *indexes = profile->indexes;
	uint32_t found = GPOINTER_TO_UINT(g_hash_table_lookup(indexes->functions, wanted));
	struct function *added;

	if (found)
		return found - 1;
	added = g_new(struct function, 1);
	*added = (struct function){
		.kind = wanted->kind,
		.name = g_string_chunk_insert(indexes->strings, wanted->name),
		.file = g_string_chunk_insert_const(indexes->strings, wanted->file),
		.source = wanted->source ? g_string_chunk_insert_const(indexes->strings, wanted->source) : NULL,
		.module = wanted->module ? intern_module(indexes, wanted->module) : NULL,
	};
	if (wanted->path) {
		added->path = g_string_chunk_insert_const(indexes->strings, wanted->path);
		added->import_path = g_string_chunk_insert_const(indexes->strings, wanted->import_path ?: wanted->file);
	}
	g_ptr_array_add(profile->functions, added);
	g_hash_table_insert(indexes->functions, added, GUINT_TO_POINTER(profile->functions->len));
	return profile->functions->len - 1;
}

uint32_t profile__intern(struct profile *profile, const struct function *function, int32_t line)
{
	struct frame frame = {.function = intern_function(profile, function), .line = line};

	return pair_index__intern(&profile->indexes->frames, &frame);
}

uint32_t profile__intern_by_hash(struct profile *profile, const struct function *function, int32_t line, uint64_t hash)
{
	struct pair_index *hashes = &profile->indexes->hashes;
	uint32_t place = pair_index__intern(hashes, &(struct hashed_function){.hash = hash});
	struct hashed_function *known = &g_array_index(hashes->array, struct hashed_function, place);

	if (!known->function)
		known->function = intern_function(profile, function) + 1;
	return pair_index__intern(&profile->indexes->frames, &(struct frame){known->function - 1, line});
}

uint32_t profile__intern_again(struct profile *profile, const struct function *function, int32_t line,
			       struct interned *last)
{
	if (last->profile != profile->indexes->serial)
		*last = (struct interned){profile->indexes->serial, profile__intern(profile, function, line)};
	return last->frame;
}

uint32_t profile__intern_node(struct profile *profile, uint32_t parent, uint32_t frame)
{
	struct node node = {.parent = parent, .frame = frame};

	return pair_index__intern(&profile->indexes->nodes, &node);
}

static int compare_labels(const void *a, const void *b)
{
	return strcmp(((const struct label *)a)->key, ((const struct label *)b)->key);
}

uint32_t profile__intern_labels(struct profile *profile, const struct label *labels, unsigned count)
{
	struct profile_indexes *indexes = profile->indexes;
	g_autofree struct label_set *set = g_malloc0(size_of_labels(count));
	g_autoptr(GBytes) key = g_bytes_new_static(set, size_of_labels(count));
	uint32_t found;

	set->count = count;
	for (unsigned i = 0; i < count; i++)
		set->labels[i] =
			(struct label){.key = g_string_chunk_insert_const(indexes->strings, labels[i].key),
				       .value = g_string_chunk_insert_const(indexes->strings, labels[i].value)};
	qsort(set->labels, count, sizeof(struct label), compare_labels);
	found = GPOINTER_TO_UINT(g_hash_table_lookup(indexes->label_sets, key));
	if (found)
		return found - 1;
	g_ptr_array_add(profile->label_sets, g_steal_pointer(&set));
	g_hash_table_insert(indexes->label_sets, g_steal_pointer(&key), GUINT_TO_POINTER(profile->label_sets->len));
	return profile->label_sets->len - 1;
}

void profile__rename(struct profile *profile, const struct function *function, const char *name)
{
	GHashTable *index = profile->indexes->functions;
	struct function renamed = *function;
	void *found, *number;

	renamed.name = name;
	if (g_hash_table_contains(index, &renamed) || !g_hash_table_steal_extended(index, function, &found, &number))
		return;
	((struct function *)found)->name = g_string_chunk_insert(profile->indexes->strings, name);
	g_hash_table_insert(index, found, number);
}

void profile__set_file(struct profile *profile, uint32_t function, const char *file)
{
	((struct function *)profile->functions->pdata[function])->file =
		g_string_chunk_insert_const(profile->indexes->strings, file);
}

void profile__relabel(struct profile *profile, uint32_t labels, const char *key, const char *value)
{
	struct profile_indexes *indexes = profile->indexes;
	struct label_set *set = profile->label_sets->pdata[labels];
	g_autoptr(GBytes) bytes = g_bytes_new_static(set, size_of_labels(set->count));

	g_hash_table_remove(indexes->label_sets, bytes);
	for (unsigned i = 0; i < set->count; i++) {
		if (strcmp(set->labels[i].key, key) == 0)
			set->labels[i].value = g_string_chunk_insert_const(indexes->strings, value);
	}
	g_hash_table_replace(indexes->label_sets, g_steal_pointer(&bytes), GUINT_TO_POINTER(labels + 1));
}

void profile__add(struct profile *profile, uint32_t node, uint64_t value)
{
	g_array_index(profile->nodes, struct node, node).self += value;
	profile->total += value;
}

void profile__add_labelled(struct profile *profile, uint32_t node, uint32_t labels, uint64_t value)
{
	struct labelled_sample sample = {.node = node, .labels = labels};
	uint32_t index = pair_index__intern(&profile->indexes->samples, &sample);

	g_array_index(profile->samples, struct labelled_sample, index).value += value;
	profile__add(profile, node, value);
}

const char *label_set__find(const struct label_set *set, const char *key)
{
	const struct label *found =
		bsearch(&(struct label){.key = key}, set->labels, set->count, sizeof(struct label), compare_labels);

	return found ? found->value : NULL;
}

bool profile__counts_samples(const struct profile *profile)
{
	return profile->sample_type == SAMPLE_TYPE_CPU && profile->period != NS_PER_US;
}

const char *profile__unit(const struct profile *profile)
{
	return profile__counts_samples(profile) ? "samples" : "microseconds";
}

const char *frame_kind__name(enum frame_kind kind)
{
	static const char *const names[] = {
#define X(kind, name) [kind] = (name),
		FRAME_KINDS(X)
#undef X
	};

	return names[kind];
}

char *function__text(const struct function *function, int32_t line)
{
	if (function->kind == KIND_KERNEL)
		return g_strdup_printf("%s_[k]", function->name);
	if (!*function->file)
		return g_strdup(function->name);
	if (!line || function->kind == KIND_NATIVE)
		return g_strdup_printf("%s (%s)", function->name, function->file);
	return g_strdup_printf("%s (%s:%d)", function->name, function->file, line);
}

char *function__name(const struct function *function)
{
	return function->kind == KIND_KERNEL ? function__text(function, 0) : g_strdup(function->name);
}

char *profile__frame_text(const struct profile *profile, uint32_t frame)
{
	const struct frame *known = profile__frame(profile, frame);

	return function__text(profile__function(profile, known->function), known->line);
}

const struct function *profile__root_of(const struct profile *profile, uint32_t node)
{
	while (profile__node(profile, node)->parent != NO_NODE)
		node = profile__node(profile, node)->parent;
	return profile__function_at(profile, node);
}
