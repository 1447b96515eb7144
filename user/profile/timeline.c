/* SPDX-License-Identifier: MIT */
#include "profile/timeline.h"

static void clear_thread(void *element)
{
	struct timeline_thread *thread = element;

	g_free(thread->process);
	g_free(thread->name);
}

struct timeline *timeline__new(void)
{
	struct timeline *timeline = g_new0(struct timeline, 1);

	timeline->threads = g_array_new(FALSE, FALSE, sizeof(struct timeline_thread));
	g_array_set_clear_func(timeline->threads, clear_thread);
	timeline->spans = g_array_new(FALSE, FALSE, sizeof(struct span));
	timeline->by_key = g_hash_table_new(NULL, NULL);
	return timeline;
}

void timeline__free(struct timeline *timeline)
{
	if (!timeline)
		return;
	g_array_unref(timeline->threads);
	g_array_unref(timeline->spans);
	g_hash_table_unref(timeline->by_key);
	g_free(timeline);
}

bool timeline__find_thread(const struct timeline *timeline, uint64_t key, uint32_t *index)
{
	void *found = NULL;
	bool is_known = g_hash_table_lookup_extended(timeline->by_key, (void *)key, NULL, &found);

	*index = GPOINTER_TO_UINT(found);
	return is_known;
}

uint32_t timeline__add_thread(struct timeline *timeline, uint64_t key, const struct timeline_thread *thread)
{
	struct timeline_thread copy = *thread;

	copy.process = g_strdup(thread->process);
	copy.name = g_strdup(thread->name);
	g_hash_table_insert(timeline->by_key, (void *)key, GUINT_TO_POINTER(timeline->threads->len));
	g_array_append_val(timeline->threads, copy);
	return timeline->threads->len - 1;
}

bool timeline__add(struct timeline *timeline, const struct span *span)
{
	if (timeline->spans->len >= MAX_SPANS) {
		timeline->dropped++;
		return false;
	}
	g_array_append_vals(timeline->spans, span, 1);
	return true;
}
