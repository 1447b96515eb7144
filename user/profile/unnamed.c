/* SPDX-License-Identifier: MIT */
#include "profile/unnamed.h"

#include <string.h>

#include "profile/timeline.h"
#include "util/text.h"

static bool is_address(const struct function *function)
{
	const char *name = function->name;

	return function->kind == KIND_NATIVE && g_str_has_prefix(name, "0x") && name[2] &&
	       !name[2 + strspn(name + 2, "0123456789abcdef")];
}

static bool is_in_brackets(const char *text)
{
	return *text == '[' && g_str_has_suffix(text, "]");
}

bool function__is_unnamed(const struct function *function)
{
	return is_address(function) ||
	       (function->kind == KIND_NATIVE && !*function->file && is_in_brackets(function->name));
}

static bool has_address(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->functions->len; i++) {
		if (is_address(profile__function(profile, i)))
			return true;
	}
	return false;
}

static uint32_t copy_frame(struct profile *folded, const struct profile *profile, const struct frame *frame)
{
	const struct function *function = profile__function(profile, frame->function);
	g_autofree char *name = NULL;
	const char *library;

	if (!is_address(function))
		return profile__intern(folded, function, frame->line);
	/* Other tools give a library's whole path, or a mapping's name such as [vdso]. */
	library = *function->file ? text__base_name(function->file) : "unknown";
	name = is_in_brackets(library) ? g_strdup(library) : g_strconcat("[", library, "]", NULL);
	return profile__intern(folded, &(struct function){.kind = KIND_NATIVE, .name = name, .file = ""}, 0);
}

/* Returns for each node its node in the copy. That does not depend on values, so a comparison's sides still agree. */
static uint32_t *copy_stacks(struct profile *folded, const struct profile *profile)
{
	g_autofree uint32_t *frames = g_new(uint32_t, profile->frames->len);
	uint32_t *nodes = g_new(uint32_t, profile->nodes->len);

	for (uint32_t i = 0; i < profile->frames->len; i++)
		frames[i] = copy_frame(folded, profile, profile__frame(profile, i));
	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		const struct node *node = profile__node(profile, i);
		uint32_t parent = node->parent == NO_NODE ? NO_NODE : nodes[node->parent];
		bool continues_run = parent != NO_NODE && profile__node(folded, parent)->frame == frames[node->frame] &&
				     function__is_unnamed(profile__function_at(folded, parent));

		nodes[i] = continues_run ? parent : profile__intern_node(folded, parent, frames[node->frame]);
	}
	return nodes;
}

static void copy_values(struct profile *folded, const struct profile *profile, const uint32_t *nodes)
{
	g_autofree uint32_t *sets = g_new(uint32_t, profile->label_sets->len);

	for (uint32_t i = 0; i < profile->label_sets->len; i++) {
		const struct label_set *set = profile__labels(profile, i);

		sets[i] = profile__intern_labels(folded, set->labels, set->count);
	}
	for (uint32_t i = 0; i < profile__sample_count(profile); i++) {
		struct labelled_sample sample = profile__sample(profile, i);

		profile__add_labelled(folded, nodes[sample.node],
				      sample.labels == NO_LABELS ? NO_LABELS : sets[sample.labels], sample.value);
	}
}

static struct timeline *copy_timeline(const struct timeline *timeline, const uint32_t *nodes)
{
	struct timeline *copy = timeline__new();

	for (unsigned i = 0; i < timeline->threads->len; i++)
		timeline__add_thread(copy, i, &g_array_index(timeline->threads, struct timeline_thread, i));
	for (unsigned i = 0; i < timeline->spans->len; i++) {
		struct span span = g_array_index(timeline->spans, struct span, i);

		span.node = nodes[span.node];
		timeline__add(copy, &span);
	}
	copy->dropped = timeline->dropped;
	return copy;
}

static struct profile *fold_side(const struct profile *profile)
{
	struct profile *folded = profile__new();
	g_autofree uint32_t *nodes = copy_stacks(folded, profile);

	copy_values(folded, profile, nodes);
	folded->timeline = profile->timeline ? copy_timeline(profile->timeline, nodes) : NULL;
	profile__copy_details(folded, profile);
	folded->sample_type = profile->sample_type;
	folded->basis = profile->basis;
	folded->tables = profile->tables;
	return folded;
}

struct profile *unnamed__fold(const struct profile *profile)
{
	/* A trace has no native frames, so its calls never need copying. */
	struct profile *folded = has_address(profile) ? fold_side(profile) : NULL;

	if (folded && profile->base)
		folded->base = fold_side(profile->base);
	return folded;
}
