/* SPDX-License-Identifier: MIT */
#include "profile/views.h"

#include <stdbool.h>

#include "profile/moved_files.h"

static bool is_python_level(const struct profile *profile, const struct node *node)
{
	enum frame_kind kind = profile__function(profile, profile__frame(profile, node->frame)->function)->kind;

	if (kind == KIND_MARKER && node->parent != NO_NODE) {
		const struct frame *parent = profile__frame(profile, profile__node(profile, node->parent)->frame);

		return profile__function(profile, parent->function)->kind == KIND_PROCESS;
	}
	return node->parent == NO_NODE || (kind != KIND_NATIVE && kind != KIND_KERNEL);
}

static struct profile *copy(const struct profile *profile, bool python_level, bool with_lines, GHashTable *moved)
{
	g_autofree uint32_t *copies = g_new(uint32_t, profile->nodes->len);
	struct profile *view = profile__new();

	view->sample_type = profile->sample_type;
	view->period = profile->period;
	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		const struct node *node = profile__node(profile, i);
		const struct frame *frame = profile__frame(profile, node->frame);
		struct function function = *profile__function(profile, frame->function);
		const struct function *twin = moved ? g_hash_table_lookup(moved, function__path(&function)) : NULL;

		if (twin) {
			function.file = twin->file;
			function.path = twin->path;
			function.import_path = twin->import_path;
		}
		function.source = NULL;
		function.module = NULL;
		copies[i] = node->parent == NO_NODE ? NO_NODE : copies[node->parent];
		if (!python_level || is_python_level(profile, node))
			copies[i] = profile__intern_node(
				view, copies[i],
				profile__intern(view, &function,
						with_lines && function.kind != KIND_NATIVE ? frame->line : 0));
		profile__add(view, copies[i], node->self);
	}
	return view;
}

struct profile *views__by_text(const struct profile *profile)
{
	return copy(profile, false, true, NULL);
}

struct profile *views__by_function(const struct profile *profile)
{
	return copy(profile, false, false, NULL);
}

struct profile *views__as_base_of(const struct profile *base, const struct profile *now)
{
	g_autoptr(GHashTable) moved = moved_files__find(base, now);

	return copy(base, false, false, moved);
}

struct profile *views__python_level(const struct profile *profile)
{
	return copy(profile, true, true, NULL);
}
