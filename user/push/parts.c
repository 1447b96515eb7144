/* SPDX-License-Identifier: MIT */
#include "push/parts.h"

#include "profile/file_names.h"
#include "profile/labels.h"
#include "profile/merge.h"

struct profile *parts__take(const struct profile *window, const void *samples, unsigned count, bool drop_labels)
{
	g_autoptr(GArray) chosen = g_array_sized_new(FALSE, FALSE, sizeof(struct labelled_sample), count);
	struct profile *part = profile__new();

	g_array_append_vals(chosen, samples, count);
	profile__merge_samples(part, window, chosen, &(struct selection){.drop_labels = drop_labels});
	return part;
}

GPtrArray *parts__group(const struct profile *window, const char *key)
{
	/* Label sets are interned, so their addresses identify them. */
	g_autoptr(GHashTable) by_id = key ? g_hash_table_new(g_str_hash, g_str_equal) : g_hash_table_new(NULL, NULL);
	GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

	for (uint32_t i = 0; i < window->samples->len; i++) {
		const struct labelled_sample *sample = &g_array_index(window->samples, struct labelled_sample, i);
		const struct label_set *set = profile__labels(window, sample->labels);
		const void *id = key ? (const void *)(label_set__find(set, key) ?: "") : set;
		GArray *samples = g_hash_table_lookup(by_id, id);

		if (!samples) {
			samples = g_array_new(FALSE, FALSE, sizeof(struct labelled_sample));
			g_hash_table_insert(by_id, (void *)id, samples);
			g_ptr_array_add(groups, samples);
		}
		g_array_append_vals(samples, sample, 1);
	}
	return groups;
}

struct profile *parts__name_files(const struct profile *window)
{
	g_autoptr(GPtrArray) groups = parts__group(window, LABEL_SERVICE);
	struct profile *named = profile__new();

	for (unsigned i = 0; i < groups->len; i++) {
		const GArray *samples = groups->pdata[i];
		struct profile *part = parts__take(window, samples->data, samples->len, false);

		file_names__assign(part);
		profile__merge_selected(named, part, &(struct selection){.drop_paths = true});
		profile__free(part);
	}
	return named;
}
