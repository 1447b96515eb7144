/* SPDX-License-Identifier: MIT */
#include "profile/views.h"

#include "profile/markers.h"

static bool is_python_level(const struct profile *profile, uint32_t node)
{
	enum frame_kind kind = profile__function_at(profile, node)->kind;
	uint32_t parent = profile__node(profile, node)->parent;

	if (function__marks_work(profile__function_at(profile, node)))
		return true;
	if (kind == KIND_MARKER && parent != NO_NODE)
		return profile__function_at(profile, parent)->kind == KIND_PROCESS;
	return parent == NO_NODE || (kind != KIND_NATIVE && kind != KIND_KERNEL);
}

static uint32_t copy_frame(struct profile *view, const struct profile *profile, const struct frame *frame,
			   struct view_options options)
{
	const struct function *function = profile__function(profile, frame->function);
	const struct function *moved =
		options.moved ? g_hash_table_lookup(options.moved, function__path(function)) : NULL;
	struct function copy = *(moved ?: function);

	copy.kind = function->kind;
	copy.name = function->name;
	copy.source = NULL;
	copy.module = NULL;
	return profile__intern(view, &copy, options.drop_lines || copy.kind == KIND_NATIVE ? 0 : frame->line);
}

struct profile *views__add(struct profile *view, const struct profile *profile, struct view_options options)
{
	g_autofree uint32_t *frames = g_new0(uint32_t, profile->frames->len); /* the copies' indexes plus one */
	g_autofree uint32_t *nodes = g_new(uint32_t, profile->nodes->len);

	view = view ?: profile__new();
	view->sample_type = profile->sample_type;
	view->period = profile->period;
	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		const struct node *node = profile__node(profile, i);

		nodes[i] = node->parent == NO_NODE ? NO_NODE : nodes[node->parent];
		if (!options.drop_native || is_python_level(profile, i)) {
			if (!frames[node->frame])
				frames[node->frame] =
					1 + copy_frame(view, profile, profile__frame(profile, node->frame), options);
			nodes[i] = profile__intern_node(view, nodes[i], frames[node->frame] - 1);
		}
		profile__add(view, nodes[i], options.drop_values ? 0 : node->self);
	}
	return view;
}
