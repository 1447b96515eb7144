/* SPDX-License-Identifier: MIT */
#include "push/series.h"

#include <string.h>

#include "profile/labels.h"
#include "profile/merge.h"
#include "stack/stack.h"
#include "util/clock.h"

#define NAME_LABEL "__name__"

struct series {
	GHashTable *last_used; /* in seconds, by the labels as one text */
};

struct labels {
	struct label list[MAX_SERIES_LABELS];
	unsigned count;
	GPtrArray *strings;
};

struct placing {
	bool is_known;
	bool is_regrouped;
	uint32_t labels;
};

struct series *series__new(void)
{
	struct series *series = g_new(struct series, 1);

	series->last_used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return series;
}

void series__free(struct series *series)
{
	if (series)
		g_hash_table_unref(series->last_used);
	g_free(series);
}

/* Names that start with two underscores are the server's own. */
static char *valid_name(const char *key)
{
	g_autofree char *name = g_strcanon(g_strdup(key), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
	bool needs_prefix = !*name || g_ascii_isdigit(*name) || g_str_has_prefix(name, "__");
	g_autofree char *whole = g_strconcat(needs_prefix ? "label_" : "", name, NULL);

	return g_strndup(whole, MIN(strlen(whole), MAX_SERIES_NAME_BYTES));
}

static char *valid_value(const char *value)
{
	const char *end;

	g_utf8_validate_len(value, strnlen(value, MAX_SERIES_VALUE_BYTES), &end);
	return g_strndup(value, end - value);
}

/* Of two with one name, and of too many, the first stay. Takes `name`. */
static void add_label(struct labels *labels, char *name, const char *value)
{
	g_ptr_array_add(labels->strings, name);
	if (!value || !*value || labels->count == MAX_SERIES_LABELS)
		return;
	for (unsigned i = 0; i < labels->count; i++) {
		if (strcmp(labels->list[i].key, name) == 0)
			return;
	}
	labels->list[labels->count] = (struct label){.key = name, .value = valid_value(value)};
	g_ptr_array_add(labels->strings, (void *)labels->list[labels->count++].value);
}

static void choose_labels(struct labels *labels, const struct label_set *set, const struct profile *window,
			  bool is_regrouped)
{
	const struct sample_type_info *type = &sample_types[window->sample_type];
	const char *service = is_regrouped ? NULL : label_set__find(set, LABEL_SERVICE);

	labels->count = 0;
	add_label(labels, g_strdup(NAME_LABEL), type->pyroscope_name ?: type->name);
	add_label(labels, g_strdup(label__info(LABEL_SERVICE).pyroscope_key),
		  service && *service ? service : SERVICE_OF_THE_REST);
	/* With --gil every sample has this label, so it adds no series. Pyroscope shows no other sign of a filter. */
	add_label(labels, g_strdup(LABEL_GIL), window->filter ? label_set__find(set, LABEL_GIL) : NULL);
	/* krait's own labels come first, so that they are kept if there are too many. */
	for (const struct label_info *known = known_labels; known->key; known++) {
		if (known->level == LEVEL_HOST || (known->level == LEVEL_SERVICE && !is_regrouped))
			add_label(labels, g_strdup(known->pyroscope_key ?: known->key),
				  label_set__find(set, known->key));
	}
	for (unsigned i = 0; i < set->count; i++) {
		if (label__info(set->labels[i].key).level == LEVEL_HOST)
			add_label(labels, valid_name(set->labels[i].key), set->labels[i].value);
	}
}

static bool admit(struct series *series, const struct labels *labels, unsigned now)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned i = 0; i < labels->count; i++)
		g_string_append_printf(text, "%s=%s\n", labels->list[i].key, labels->list[i].value);
	if (g_hash_table_size(series->last_used) >= MAX_SERIES && !g_hash_table_contains(series->last_used, text->str))
		return false;
	g_hash_table_insert(series->last_used, g_strdup(text->str), GUINT_TO_POINTER(now));
	return true;
}

static gboolean has_ended(G_GNUC_UNUSED void *labels, void *last_used, void *now)
{
	return GPOINTER_TO_UINT(now) - GPOINTER_TO_UINT(last_used) > SERIES_LIFE_SECONDS;
}

static struct placing place(struct series *series, struct profile *fitted, const struct profile *window,
			    const struct label_set *set, unsigned now)
{
	g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
	struct labels labels = {.strings = strings};
	struct placing placing = {.is_known = true};

	choose_labels(&labels, set, window, false);
	placing.is_regrouped = !admit(series, &labels, now);
	if (placing.is_regrouped)
		choose_labels(&labels, set, window, true);
	placing.labels = profile__intern_labels(fitted, labels.list, labels.count);
	return placing;
}

/* As with krait's own limit: the process, a marker, and the innermost frames. */
static uint32_t shorten(struct profile *profile, uint32_t leaf)
{
	static const struct function marker = {.kind = KIND_MARKER, .name = MARKER_TRUNCATED, .file = ""};
	uint32_t frames[MAX_SERIES_DEPTH - 2], node = leaf, root = leaf;
	unsigned depth = 0;

	for (; node != NO_NODE; root = node, node = profile__node(profile, node)->parent, depth++) {
		if (depth < G_N_ELEMENTS(frames))
			frames[depth] = profile__node(profile, node)->frame;
	}
	if (depth <= MAX_SERIES_DEPTH)
		return leaf;
	node = profile__intern_node(profile, root, profile__intern(profile, &marker, 0));
	for (unsigned i = G_N_ELEMENTS(frames); i-- > 0;)
		node = profile__intern_node(profile, node, frames[i]);
	return node;
}

struct profile *series__fit(struct series *series, const struct profile *window, uint64_t now_ns,
			    struct push_counters *counters)
{
	g_autofree struct placing *placings = g_new0(struct placing, window->label_sets->len);
	struct profile *fitted = profile__new();
	g_autofree uint32_t *nodes = profile__intern_stacks(fitted, window);
	unsigned now = now_ns / NS_PER_SECOND;

	fitted->start_ns = window->start_ns;
	fitted->duration_ns = window->duration_ns;
	fitted->sample_type = window->sample_type;
	fitted->period = window->period;
	g_hash_table_foreach_remove(series->last_used, has_ended, GUINT_TO_POINTER(now));
	for (uint32_t i = 0; i < window->samples->len; i++) {
		const struct labelled_sample *sample = &g_array_index(window->samples, struct labelled_sample, i);
		struct placing *placing = &placings[sample->labels];
		uint32_t node = shorten(fitted, nodes[sample->node]);

		if (!placing->is_known)
			*placing = place(series, fitted, window, profile__labels(window, sample->labels), now);
		if (placing->is_regrouped)
			counters->samples_regrouped += sample->value;
		if (node != nodes[sample->node])
			counters->samples_shortened += sample->value;
		profile__add_labelled(fitted, node, placing->labels, sample->value);
	}
	return fitted;
}
