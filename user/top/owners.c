/* SPDX-License-Identifier: MIT */
#include "top/owners.h"

#include <string.h>

#include "profile/labels.h"
#include "profile/merge.h"
#include "top/thinning.h"

enum {
	SERVICES,
	PROCESSES,
	THREADS,
	LEVELS
};

static const struct {
	const char *id;
	const char *name;
} levels[LEVELS] = {{LABEL_SERVICE, LABEL_SERVICE}, {LABEL_PID, LABEL_PROCESS}, {LABEL_TID, LABEL_THREAD}};

struct owner {
	struct row *row;
	GPtrArray *parts;
};

static void free_owner(void *pointer)
{
	struct owner *owner = pointer;

	row__free(owner->row);
	g_ptr_array_unref(owner->parts);
	g_free(owner);
}

static struct owner *new_owner(const char *key, const char *name)
{
	struct owner *owner = g_new(struct owner, 1);

	*owner = (struct owner){row__new(g_strdup(key), g_strdup(name)), g_ptr_array_new_with_free_func(free_owner)};
	return owner;
}

static char *key_of(const struct label_set *set)
{
	GString *key = g_string_new(EVERY_OWNER);
	const char *id;

	for (unsigned level = 0; level < LEVELS && (id = label_set__find(set, levels[level].id)); level++)
		g_string_append_printf(key, "%s\n", id);
	return g_string_free(key, FALSE);
}

/* Adds to the owner with that key and to all that it is part of. Without `set`, new ones have no names. */
static void add_to(struct owner *owner, GHashTable *by_key, const char *key, const struct label_set *set,
		   const struct amounts *amounts)
{
	const char *version = set ? label_set__find(set, LABEL_PYTHON_VERSION) : NULL;
	const char *id = key, *end;

	amounts__add(&owner->row->self, amounts);
	for (unsigned level = 0; level < LEVELS && (end = strchr(id, '\n')); level++, id = end + 1) {
		g_autofree char *prefix = g_strndup(key, end + 1 - key), *own_id = g_strndup(id, end - id);
		const char *name = level == SERVICES ? own_id : set ? label_set__find(set, levels[level].name) : NULL;
		struct owner *part = g_hash_table_lookup(by_key, prefix);

		if (!part) {
			part = new_owner(prefix, name ? name : set ? "" : "(no samples)");
			part->row->id = level == SERVICES ? NULL : g_strdup(own_id);
			part->row->version = g_strdup(version);
			g_hash_table_insert(by_key, part->row->key, part);
			g_ptr_array_add(owner->parts, part);
		} else if (version && g_strcmp0(version, part->row->version) != 0) {
			g_clear_pointer(&part->row->version, g_free);
		}
		amounts__add(&part->row->self, amounts);
		owner = part;
	}
}

static int compare_owners(const void *left, const void *right)
{
	const struct row *a = (*(struct owner *const *)left)->row, *b = (*(struct owner *const *)right)->row;

	if (a->self.time != b->self.time)
		return a->self.time > b->self.time ? -1 : 1;
	return strcmp(a->key, b->key);
}

/* A service of one process takes one row. Returns the owner whose parts go under it. */
static struct owner *absorb_only_process(struct owner *service, const char *selected)
{
	struct owner *process = service->parts->len == 1 ? service->parts->pdata[0] : NULL;

	if (!process || process->row->self.time != service->row->self.time || g_str_equal(process->row->key, selected))
		return service;
	service->row->id = g_strdup(process->row->id);
	return process;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than there are levels */
static void list_parts(GPtrArray *table, struct owner *whole, unsigned depth, const char *selected, const char *filter)
{
	g_ptr_array_sort(whole->parts, compare_owners);
	for (unsigned i = 0; i < whole->parts->len; i++) {
		struct owner *owner = whole->parts->pdata[i];
		struct owner *parent = depth ? owner : absorb_only_process(owner, selected);
		struct row *row = g_steal_pointer(&owner->row);
		bool matches = row__matches(row, filter) || g_strcmp0(row->id, filter) == 0;
		unsigned index = table->len;

		row->depth = depth;
		g_ptr_array_add(table, row);
		list_parts(table, parent, depth + 1, selected, matches ? "" : filter);
		if (!matches && table->len == index + 1 && !g_str_equal(row->key, selected))
			g_ptr_array_remove_index(table, index);
	}
}

GPtrArray *owners__table(const struct profile *profile, const char *selected, const char *filter)
{
	g_autofree struct amounts *by_set = g_new0(struct amounts, profile->label_sets->len + 1);
	g_autoptr(GHashTable) by_key = g_hash_table_new(g_str_hash, g_str_equal);
	struct owner *all = new_owner(EVERY_OWNER, "all");
	GPtrArray *table = rows__new();

	for (unsigned i = 0; i < profile->shares->len; i++) {
		const struct share *share = &g_array_index(profile->shares, struct share, i);
		struct amounts amounts = amounts__of(profile, share);

		amounts__add(&by_set[share->labels], &amounts);
	}
	for (unsigned i = 0; i < profile->label_sets->len; i++) {
		g_autofree char *key = key_of(profile__labels(profile, i));

		add_to(all, by_key, key, profile__labels(profile, i), &by_set[i]);
	}
	add_to(all, by_key, selected, NULL, &(struct amounts){0});
	g_ptr_array_add(table, g_steal_pointer(&all->row));
	list_parts(table, all, 0, selected, filter);
	free_owner(all);
	return table;
}

bool *owners__label_sets(const struct profile *profile, const char *owner)
{
	bool *are_owned = g_new0(bool, profile->label_sets->len + 1);

	for (unsigned i = 0; i < profile->label_sets->len; i++) {
		g_autofree char *key = key_of(profile__labels(profile, i));

		are_owned[i] = g_str_has_prefix(key, owner);
	}
	return are_owned;
}

char *owners__describe(const char *owner)
{
	g_auto(GStrv) ids = g_strsplit(owner, "\n", 0);
	GString *text = g_string_new(*owner ? ids[SERVICES] : "all");

	for (unsigned level = PROCESSES; level < LEVELS && level + 1 < g_strv_length(ids); level++)
		g_string_append_printf(text, ", %s %s", levels[level].id, ids[level]);
	return g_string_free(text, FALSE);
}

struct profile *owners__select(const struct profile *profile, const char *owner)
{
	g_auto(GStrv) ids = g_strsplit(owner, "\n", 0);
	g_auto(GStrv) labels = g_new0(char *, LEVELS + 1);
	struct profile *copy = profile__new();

	for (unsigned level = 0; level < LEVELS && level + 1 < g_strv_length(ids); level++)
		labels[level] = g_strdup_printf("%s=%s", levels[level].id, ids[level]);
	profile__merge_selected(copy, profile, &(struct selection){.labels = (const char *const *)labels});
	if (*owner) {
		g_free(copy->title);
		copy->title = owners__describe(owner);
	}
	return copy;
}
