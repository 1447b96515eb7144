/* SPDX-License-Identifier: MIT */
/* Finds the source files that two profiles have under different paths: in two checkouts, releases or virtualenvs. */
#include <string.h>

#include "profile/comparison.h"

/* Only this many of a path's directories are examined, which bounds the work on hostile input. */
#define MAX_DIRECTORIES 32

enum {
	BASE,
	NOW,
	SIDES
};

struct side {
	GHashTable *unmatched;   /* a function of each file, by its path */
	GHashTable *directories; /* the set of those that hold a file at any depth, each with its last slash */
};

/* The unmatched files of each side whose paths end in the same suffix. */
struct candidates {
	unsigned count[SIDES];
	const struct function *last[SIDES];
	size_t suffix_length;
};

static struct side side_of(const struct profile *profile)
{
	struct side side = {.unmatched = g_hash_table_new(g_str_hash, g_str_equal),
			    .directories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};

	for (uint32_t i = 0; i < profile->functions->len; i++) {
		const struct function *function = profile__function(profile, i);
		const char *path = function__path(function), *slash = path;

		if ((!function->path && function->kind != KIND_PYTHON && function->kind != KIND_CYTHON) ||
		    !g_hash_table_insert(side.unmatched, (void *)path, (void *)function))
			continue;
		for (int depth = 0; depth < MAX_DIRECTORIES && (slash = strchr(slash, '/')); depth++)
			g_hash_table_add(side.directories, g_strndup(path, ++slash - path));
	}
	return side;
}

/* With `by_import_path`, files are candidates for each other only if they have the same import path. */
static void add_suffixes(GHashTable *by_suffix, int side, const struct function *function, bool by_import_path)
{
	const char *path = function__path(function), *suffix = path + strlen(path);

	for (int depth = 0; suffix > path && depth <= MAX_DIRECTORIES; depth++) {
		const char *slash = memrchr(path, '/', suffix - 1 - path);
		struct candidates *candidates;
		g_autofree char *key = NULL;

		suffix = slash ? slash + 1 : path;
		key = g_strconcat(by_import_path ? function->import_path ?: function->file : "", "\n", suffix, NULL);
		candidates = g_hash_table_lookup(by_suffix, key);
		if (!candidates) {
			candidates = g_new0(struct candidates, 1);
			g_hash_table_insert(by_suffix, g_steal_pointer(&key), candidates);
		}
		candidates->count[side]++;
		candidates->last[side] = function;
		candidates->suffix_length = strlen(suffix);
	}
}

/*
 * Two files with different import paths are still the same file if a whole tree has moved, as from old/shop to
 * new/shop. They also are if one profile has only a short path, as folded files do, and the other path ends in that.
 */
static bool is_move(const struct side *sides, const struct candidates *pair)
{
	bool is_of_tree = true;

	for (int side = 0; side < SIDES; side++) {
		const char *path = function__path(pair->last[side]);
		const char *suffix = path + strlen(path) - pair->suffix_length;
		g_autofree char *tree = g_strndup(path, suffix - path);

		if (suffix == path && !pair->last[side]->path && pair->last[!side]->path)
			return true;
		is_of_tree &=
			*path == '/' && strchr(suffix, '/') && !g_hash_table_contains(sides[!side].directories, tree);
	}
	return is_of_tree;
}

/* A file that is unique on its side by one suffix is unique by all longer ones, so no file gets two partners. */
static void match(const struct side *sides, GHashTable *moved, bool by_import_path)
{
	g_autoptr(GHashTable) by_suffix = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	const struct function *function;
	const struct candidates *pair;
	GHashTableIter all;

	for (int side = 0; side < SIDES; side++) {
		g_hash_table_iter_init(&all, sides[side].unmatched);
		while (g_hash_table_iter_next(&all, NULL, (void **)&function))
			add_suffixes(by_suffix, side, function, by_import_path);
	}
	for (g_hash_table_iter_init(&all, by_suffix); g_hash_table_iter_next(&all, NULL, (void **)&pair);) {
		if (pair->count[BASE] != 1 || pair->count[NOW] != 1 || !(by_import_path || is_move(sides, pair)))
			continue;
		g_hash_table_insert(moved, (void *)function__path(pair->last[BASE]), (void *)pair->last[NOW]);
		for (int side = 0; side < SIDES; side++)
			g_hash_table_remove(sides[side].unmatched, function__path(pair->last[side]));
	}
}

static gboolean remove_from(void *path, G_GNUC_UNUSED void *function, void *other)
{
	return g_hash_table_remove(other, path);
}

GHashTable *moved_files__find(const struct profile *base, const struct profile *now)
{
	struct side sides[SIDES] = {[BASE] = side_of(base), [NOW] = side_of(now)};
	GHashTable *moved = g_hash_table_new(g_str_hash, g_str_equal);

	g_hash_table_foreach_remove(sides[BASE].unmatched, remove_from, sides[NOW].unmatched);
	match(sides, moved, true);
	match(sides, moved, false);
	for (int side = 0; side < SIDES; side++) {
		g_hash_table_unref(sides[side].unmatched);
		g_hash_table_unref(sides[side].directories);
	}
	return moved;
}
