/* SPDX-License-Identifier: MIT */
#include "profile/merge.h"

#include <string.h>

#include "profile/filter.h"
#include "profile/labels.h"
#include "util/clock.h"
#include "util/text.h"

#define NOT_COPIED UINT32_MAX
#define NO_LABELS UINT32_MAX

/* What Pyroscope and OpenTelemetry call LABEL_SERVICE. */
static const char *const service_keys[] = {LABEL_SERVICE, "service_name", "service.name"};

/* Indexes in `into` by those in `from`. Things are copied on first use, so that what is not selected costs nothing. */
struct copier {
	struct profile *into;
	const struct profile *from;
	uint32_t *frames;
	uint32_t *nodes;
	uint32_t *label_sets;
	GArray *path;
	bool drop_lines;
	bool drop_paths;
};

static uint32_t *new_copies(size_t count)
{
	return memset(g_new(uint32_t, count + 1), 0xff, (count + 1) * sizeof(uint32_t));
}

static struct copier copier_of(struct profile *into, const struct profile *from)
{
	return (struct copier){
		.into = into,
		.from = from,
		.frames = new_copies(from->frames->len),
		.nodes = new_copies(from->nodes->len),
		.label_sets = new_copies(from->label_sets->len),
		.path = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
	};
}

static void clear_copier(struct copier *copier)
{
	g_free(copier->frames);
	g_free(copier->nodes);
	g_free(copier->label_sets);
	g_array_unref(copier->path);
}

static uint32_t copy_frame(struct copier *copier, uint32_t index)
{
	const struct frame *frame = profile__frame(copier->from, index);

	if (copier->frames[index] == NOT_COPIED) {
		struct function function = *profile__function(copier->from, frame->function);

		if (copier->drop_paths)
			function.path = function.import_path = NULL;
		copier->frames[index] = profile__intern(copier->into, &function, copier->drop_lines ? 0 : frame->line);
	}
	return copier->frames[index];
}

static uint32_t copy_stack(struct copier *copier, uint32_t leaf)
{
	uint32_t node = leaf, copy;

	g_array_set_size(copier->path, 0);
	for (; node != NO_NODE && copier->nodes[node] == NOT_COPIED; node = profile__node(copier->from, node)->parent)
		g_array_append_val(copier->path, node);
	copy = node == NO_NODE ? NO_NODE : copier->nodes[node];
	for (unsigned i = copier->path->len; i-- > 0;) {
		node = g_array_index(copier->path, uint32_t, i);
		copy = profile__intern_node(copier->into, copy,
					    copy_frame(copier, profile__node(copier->from, node)->frame));
		copier->nodes[node] = copy;
	}
	return copy;
}

static uint32_t copy_labels(struct copier *copier, uint32_t index)
{
	const struct label_set *set;

	if (index == NO_LABELS)
		return profile__intern_labels(copier->into, NULL, 0);
	set = profile__labels(copier->from, index);
	if (copier->label_sets[index] == NOT_COPIED)
		copier->label_sets[index] = profile__intern_labels(copier->into, set->labels, set->count);
	return copier->label_sets[index];
}

uint32_t *profile__intern_stacks(struct profile *into, const struct profile *from)
{
	struct copier copier = copier_of(into, from);
	uint32_t *nodes;

	for (uint32_t i = 0; i < from->nodes->len; i++)
		copy_stack(&copier, i);
	nodes = g_steal_pointer(&copier.nodes);
	clear_copier(&copier);
	return nodes;
}

/* A profile without labels is taken as a share for each node. */
static uint32_t count_shares(const struct profile *profile)
{
	return profile->samples->len ? profile->samples->len : profile->nodes->len;
}

static struct labelled_sample sample_at(const struct profile *profile, uint32_t index)
{
	if (profile->samples->len)
		return g_array_index(profile->samples, struct labelled_sample, index);
	return (struct labelled_sample){
		.node = index, .labels = NO_LABELS, .value = profile__node(profile, index)->self};
}

static const char *process_of(const struct profile *profile, uint32_t node)
{
	const struct function *root = profile__root_of(profile, node);

	return root->kind == KIND_PROCESS ? root->name : "";
}

static const char *service_of(const struct profile *profile, const struct labelled_sample *sample)
{
	const char *process, *script;

	for (size_t i = 0; sample->labels != NO_LABELS && i < G_N_ELEMENTS(service_keys); i++) {
		const char *service = label_set__find(profile__labels(profile, sample->labels), service_keys[i]);

		if (service)
			return service;
	}
	process = process_of(profile, sample->node);
	script = strchr(process, ' ');
	if (!script)
		return process;
	return g_str_has_prefix(script, " -m ") ? script + strlen(" -m ") : script + 1;
}

GArray *profile__by_service(const struct profile *profile)
{
	g_autoptr(GHashTable) rows = g_hash_table_new(g_str_hash, g_str_equal); /* indexes plus one */
	GArray *totals = g_array_new(FALSE, FALSE, sizeof(struct service_total));

	for (uint32_t i = 0; i < count_shares(profile); i++) {
		struct labelled_sample sample = sample_at(profile, i);
		struct service_total first = {0};
		unsigned row;

		if (!sample.value)
			continue;
		first.service = service_of(profile, &sample);
		row = GPOINTER_TO_UINT(g_hash_table_lookup(rows, first.service));
		if (!row) {
			row = g_array_append_val(totals, first)->len;
			g_hash_table_insert(rows, (void *)first.service, GUINT_TO_POINTER(row));
		}
		g_array_index(totals, struct service_total, row - 1).value += sample.value;
	}
	return totals;
}

/* For each node, whether a frame of its stack matches. */
static bool *find_matches(const struct profile *profile, const GRegex *match)
{
	g_autofree bool *frames = g_new0(bool, profile->frames->len);
	bool *nodes = g_new0(bool, profile->nodes->len);

	for (uint32_t i = 0; i < profile->frames->len; i++) {
		g_autofree char *text = profile__frame_text(profile, i);

		frames[i] = g_regex_match(match, text, 0, NULL);
	}
	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		const struct node *node = profile__node(profile, i);

		nodes[i] = frames[node->frame] || (node->parent != NO_NODE && nodes[node->parent]);
	}
	return nodes;
}

static bool has_label(const struct profile *profile, const struct labelled_sample *sample, const char *wanted)
{
	g_autofree char *key = g_strndup(wanted, strcspn(wanted, "="));
	const char *value =
		sample->labels == NO_LABELS ? NULL : label_set__find(profile__labels(profile, sample->labels), key);

	return value && wanted[strlen(key)] && strcmp(value, wanted + strlen(key) + 1) == 0;
}

static bool has_labels(const struct profile *profile, const struct labelled_sample *sample, const char *const *wanted)
{
	while (wanted && *wanted && has_label(profile, sample, *wanted))
		wanted++;
	return !wanted || !*wanted;
}

static GArray *select_shares(const struct profile *profile, const struct selection *selection)
{
	g_autofree bool *matches = selection->match ? find_matches(profile, selection->match) : NULL;
	GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct labelled_sample));

	for (uint32_t i = 0; i < count_shares(profile); i++) {
		struct labelled_sample sample = sample_at(profile, i);

		if (!sample.value || (matches && !matches[sample.node]) ||
		    !has_labels(profile, &sample, selection->labels))
			continue;
		if (!selection->service || strcmp(selection->service, service_of(profile, &sample)) == 0 ||
		    strcmp(selection->service, process_of(profile, sample.node)) == 0)
			g_array_append_val(samples, sample);
	}
	return samples;
}

static uint64_t microseconds_of(uint64_t value, uint64_t period_ns)
{
	return (value * period_ns + NS_PER_US / 2) / NS_PER_US;
}

static void clear_values(struct profile *profile)
{
	for (uint32_t i = 0; i < profile->nodes->len; i++)
		g_array_index(profile->nodes, struct node, i).self = 0;
	for (uint32_t i = 0; i < profile->samples->len; i++)
		g_array_index(profile->samples, struct labelled_sample, i).value = 0;
	profile->total = 0;
}

static void add_share(struct profile *profile, struct labelled_sample sample)
{
	if (sample.labels == NO_LABELS)
		profile__add(profile, sample.node, sample.value);
	else
		profile__add_labelled(profile, sample.node, sample.labels, sample.value);
}

/* Adds a profile's own values to it anew: with another period, or with labels where it had none. */
static void recast(struct profile *profile, uint64_t period_ns, bool needs_labels)
{
	g_autoptr(GArray) samples = select_shares(profile, &(struct selection){0});

	clear_values(profile);
	for (unsigned i = 0; i < samples->len; i++) {
		struct labelled_sample sample = g_array_index(samples, struct labelled_sample, i);

		if (period_ns != profile->period)
			sample.value = microseconds_of(sample.value, profile->period);
		if (needs_labels && sample.labels == NO_LABELS)
			sample.labels = profile__intern_labels(profile, NULL, 0);
		add_share(profile, sample);
	}
	profile->period = period_ns;
}

static void add_shares(struct profile *into, const struct profile *from, const GArray *samples,
		       const struct selection *selection)
{
	bool is_labelled = into->samples->len || (from->samples->len && !selection->drop_labels);
	uint64_t period_ns = into->period == from->period ? into->period : NS_PER_US;
	struct copier copier = copier_of(into, from);

	copier.drop_lines = selection->drop_lines;
	copier.drop_paths = selection->drop_paths;
	if (period_ns != into->period || (is_labelled && !into->samples->len))
		recast(into, period_ns, is_labelled);
	for (unsigned i = 0; i < samples->len; i++) {
		struct labelled_sample sample = g_array_index(samples, struct labelled_sample, i);

		if (period_ns != from->period)
			sample.value = microseconds_of(sample.value, from->period);
		sample.node = copy_stack(&copier, sample.node);
		sample.labels = is_labelled ? copy_labels(&copier, selection->drop_labels ? NO_LABELS : sample.labels)
					    : NO_LABELS;
		add_share(into, sample);
	}
	clear_copier(&copier);
}

static void merge_facts(struct profile *into, const struct profile *from)
{
	if (into->start_ns && from->start_ns) {
		uint64_t end_ns = MAX(into->start_ns + into->duration_ns, from->start_ns + from->duration_ns);

		into->start_ns = MIN(into->start_ns, from->start_ns);
		into->duration_ns = end_ns - into->start_ns;
	} else {
		into->start_ns += from->start_ns;
		into->duration_ns += from->duration_ns;
	}
	if (!into->title)
		into->title = g_strdup(from->title);
	if (!into->host)
		into->host = g_strdup(from->host);
}

/* A recording without the chosen service or labels is one of another program, and not a run that used no time. */
static void merge_coverage(struct profile *into, const struct profile *from, const struct selection *selection,
			   bool gave_samples)
{
	if (!gave_samples && (selection->service || (selection->labels && *selection->labels)))
		return;
	into->coverage = into->recordings ? MAX(into->coverage, from->coverage) : from->coverage;
	into->recordings = MIN((uint64_t)into->recordings + MAX(from->recordings, 1), UINT32_MAX);
}

static void add_conditions(struct profile *into, const struct selection *selection)
{
	if (selection->service) {
		g_autofree char *name = text__from_string(selection->service);
		g_autofree char *condition = g_strconcat(LABEL_SERVICE, "=", name, NULL);

		filter__add(into, condition);
	}
	for (const char *const *label = selection->labels; label && *label; label++)
		filter__add(into, *label);
	if (selection->match) {
		g_autofree char *pattern = text__from_string(g_regex_get_pattern(selection->match));
		g_autofree char *condition = g_strdup_printf("stacks that match '%s'", pattern);

		filter__add(into, condition);
	}
}

static double unit_of(const struct profile *profile)
{
	return (double)MAX(profile->period, 1);
}

/* `left_out` is what `into` has left out so far, times its unit at the time. `shares` are what it takes of `from`. */
static void merge_filters(struct profile *into, double left_out, const struct profile *from, const GArray *samples)
{
	uint64_t unselected = 0;

	for (uint32_t i = 0; i < count_shares(from); i++)
		unselected += sample_at(from, i).value;
	for (unsigned i = 0; i < samples->len; i++)
		unselected -= g_array_index(samples, struct labelled_sample, i).value;
	if (into->sample_type == from->sample_type && !into->period == !from->period)
		left_out += (from->filtered_out + (double)unselected) * unit_of(from);
	into->filtered_out = left_out / unit_of(into);
	if (from->filter)
		filter__add(into, from->filter);
}

static unsigned __int128 size_of(const struct profile *profile)
{
	return (unsigned __int128)profile->total * MAX(profile->period, 1);
}

enum merge_result profile__merge_selected(struct profile *into, const struct profile *from,
					  const struct selection *selection)
{
	g_autoptr(GArray) samples = select_shares(from, selection);
	double left_out = into->filtered_out * unit_of(into);

	if (!into->total && (from->total || left_out == 0)) {
		if (into->sample_type != from->sample_type || !into->period != !from->period)
			left_out = 0;
		into->sample_type = from->sample_type;
		into->period = from->period;
	}
	if (samples->len) {
		if (!into->period != !from->period)
			return MERGE_UNKNOWN_PERIOD;
		if (into->sample_type != from->sample_type)
			return MERGE_OTHER_TYPE;
		if (into->total && size_of(into) + size_of(from) > MAX_TOTAL)
			return MERGE_TOO_LARGE;
		add_shares(into, from, samples, selection);
	}
	merge_facts(into, from);
	merge_coverage(into, from, selection, samples->len);
	merge_filters(into, left_out, from, samples);
	add_conditions(into, selection);
	return MERGED;
}

enum merge_result profile__merge(struct profile *into, const struct profile *from)
{
	return profile__merge_selected(into, from, &(struct selection){0});
}

enum merge_result profile__merge_samples(struct profile *into, const struct profile *from, GArray *samples,
					 const struct selection *selection)
{
	struct profile view = *from;

	view.samples = samples;
	return profile__merge_selected(into, &view, selection);
}

void profile__append(struct profile *into, const struct profile *slice, const char *service)
{
	uint64_t start_ns = into->duration_ns ? into->start_ns : slice->start_ns;
	uint64_t duration_ns = into->duration_ns + slice->duration_ns;

	profile__merge_selected(into, slice, &(struct selection){.service = service});
	into->start_ns = start_ns;
	into->duration_ns = duration_ns;
}
