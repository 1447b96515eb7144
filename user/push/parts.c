/* SPDX-License-Identifier: MIT */
#include "push/parts.h"

#include "profile/file_names.h"
#include "profile/labels.h"
#include "profile/merge.h"

struct profile *parts__take(const struct profile *window, const struct labelled_sample *samples, unsigned count,
			    bool drop_labels)
{
	g_autoptr(GArray) chosen = g_array_sized_new(FALSE, FALSE, sizeof(struct labelled_sample), count);
	struct profile *part = profile__new();

	g_array_append_vals(chosen, samples, count);
	profile__merge_samples(part, window, chosen, &(struct selection){.drop_labels = drop_labels});
	return part;
}

/* An array of the shares of each service, in the order in which the window first has the services. */
static GPtrArray *group_by_service(const struct profile *window)
{
	g_autoptr(GHashTable) by_service = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);

	for (uint32_t i = 0; i < window->samples->len; i++) {
		const struct labelled_sample *sample = &g_array_index(window->samples, struct labelled_sample, i);
		const char *service = label_set__find(profile__labels(window, sample->labels), LABEL_SERVICE) ?: "";
		GArray *samples = g_hash_table_lookup(by_service, service);

		if (!samples) {
			samples = g_array_new(FALSE, FALSE, sizeof(struct labelled_sample));
			g_hash_table_insert(by_service, (void *)service, samples);
			g_ptr_array_add(groups, samples);
		}
		g_array_append_vals(samples, sample, 1);
	}
	return groups;
}

struct profile *parts__name_files(const struct profile *window)
{
	g_autoptr(GPtrArray) groups = group_by_service(window);
	struct profile *named = profile__new();

	for (unsigned i = 0; i < groups->len; i++) {
		const GArray *samples = groups->pdata[i];
		struct profile *part =
			parts__take(window, (const struct labelled_sample *)samples->data, samples->len, false);

		file_names__assign(part);
		profile__merge_selected(named, part, &(struct selection){.drop_paths = true});
		profile__free(part);
	}
	return named;
}
