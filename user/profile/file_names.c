/* SPDX-License-Identifier: MIT */
#include "profile/file_names.h"

#include <string.h>

#include "util/text.h"

/* Each round adds one directory to every shared name. Only hostile paths need more, and they are shown whole. */
#define MAX_ROUNDS 16

struct file {
	const char *path;
	size_t unused; /* the length of the prefix of the path that is not yet part of the name */
	char *name;
};

static void free_file(void *file)
{
	g_free(((struct file *)file)->name);
	g_free(file);
}

static struct file *new_file(const struct function *function)
{
	const char *path = function__path(function), *name = function->import_path ?: function->file;
	const char *ending = g_str_has_suffix(path, name) ? name : text__base_name(path);
	struct file file = {.path = path, .unused = strlen(path) - strlen(ending), .name = g_strdup(name)};

	return g_memdup2(&file, sizeof(file));
}

/* Returns the length of the last directory in the unused prefix, with its trailing slash. */
static size_t next_length(const struct file *file)
{
	const char *slash = file->unused ? memrchr(file->path, '/', file->unused - 1) : NULL;

	return slash ? (size_t)(file->path + file->unused - slash - 1) : file->unused;
}

static bool share_next_directory(const GPtrArray *group)
{
	const struct file *first = group->pdata[0];
	size_t length = next_length(first);

	for (unsigned i = 1; length && i < group->len; i++) {
		const struct file *file = group->pdata[i];

		if (next_length(file) != length ||
		    memcmp(file->path + file->unused - length, first->path + first->unused - length, length) != 0)
			return false;
	}
	return length;
}

/* Prepends to each name of the group the innermost directory in which their paths differ, or else the whole path. */
static void lengthen(const GPtrArray *group, bool use_whole_paths)
{
	struct file **files = (struct file **)group->pdata;
	const char *gap = "";

	for (; share_next_directory(group); gap = ".../") {
		for (unsigned i = 0; i < group->len; i++)
			files[i]->unused -= next_length(files[i]);
	}
	for (unsigned i = 0; i < group->len; i++) {
		struct file *file = files[i];
		g_autofree char *name = file->name;
		int length = (int)next_length(file);
		bool is_whole = use_whole_paths || length <= (int)strlen("/");

		file->unused = is_whole ? 0 : file->unused - length;
		file->name = is_whole ? g_strdup(file->path)
				      : g_strdup_printf("%.*s%s%s", length, file->path + file->unused, gap, name);
	}
}

/* Returns whether any name was shared. */
static bool lengthen_shared_names(GHashTable *files, bool use_whole_paths)
{
	g_autoptr(GHashTable) by_name =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
	GHashTableIter all;
	GPtrArray *group;
	struct file *file;

	for (g_hash_table_iter_init(&all, files); g_hash_table_iter_next(&all, NULL, (void **)&file);) {
		group = g_hash_table_lookup(by_name, file->name);
		if (!group) {
			group = g_ptr_array_new();
			g_hash_table_insert(by_name, g_strdup(file->name), group);
		}
		g_ptr_array_add(group, file);
	}
	for (g_hash_table_iter_init(&all, by_name); g_hash_table_iter_next(&all, NULL, (void **)&group);) {
		if (group->len > 1 || use_whole_paths)
			lengthen(group, use_whole_paths);
	}
	return g_hash_table_size(by_name) < g_hash_table_size(files);
}

void file_names__assign(struct profile *profile)
{
	/* A profile stores each path once, so its address identifies it. */
	g_autoptr(GHashTable) files = g_hash_table_new_full(NULL, NULL, NULL, free_file);

	for (uint32_t i = 0; i < profile->functions->len; i++) {
		const struct function *function = profile__function(profile, i);

		/* A Python file without a path keeps its name, so no other file may get that name. */
		if ((function->path || function->kind == KIND_PYTHON) &&
		    !g_hash_table_contains(files, function__path(function)))
			g_hash_table_insert(files, (void *)function__path(function), new_file(function));
	}
	for (unsigned rounds = 0; lengthen_shared_names(files, rounds >= MAX_ROUNDS);)
		rounds++;
	for (uint32_t i = 0; i < profile->functions->len; i++) {
		const char *path = profile__function(profile, i)->path;

		if (path)
			profile__set_file(profile, i, ((struct file *)g_hash_table_lookup(files, path))->name);
	}
}
