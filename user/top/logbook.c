/* SPDX-License-Identifier: MIT */
#include "top/logbook.h"

#include "profile/file_names.h"
#include "profile/labels.h"
#include "profile/merge.h"
#include "top/thinning.h"

struct logbook {
	struct logbook_options options;
	GQueue recent; /* of profiles, the oldest first */
	uint64_t recent_ns;
	struct profile *all;
};

struct logbook *logbook__new(const struct logbook_options *options)
{
	struct logbook *logbook = g_new(struct logbook, 1);

	*logbook = (struct logbook){.options = *options, .all = profile__new()};
	return logbook;
}

void logbook__reset(struct logbook *logbook)
{
	g_queue_clear_full(&logbook->recent, (GDestroyNotify)profile__free);
	logbook->recent_ns = 0;
	profile__free(logbook->all);
	logbook->all = profile__new();
}

void logbook__free(struct logbook *logbook)
{
	logbook__reset(logbook);
	profile__free(logbook->all);
	g_free(logbook);
}

static uint32_t shown_labels(const struct logbook *logbook, struct profile *slice, const struct share *share)
{
	static const char *const keys[] = {LABEL_TID, LABEL_THREAD, LABEL_PID, LABEL_PYTHON_VERSION,
					   LABEL_GIL, LABEL_STATE};
	const struct label_set *set = profile__labels(slice, share->labels);
	const char *service = label_set__find(set, LABEL_SERVICE);
	const char *process = profile__root_of(slice, share->node)->name;
	struct label labels[G_N_ELEMENTS(keys) + 2];
	unsigned count = 0;

	labels[count++] = (struct label){LABEL_PROCESS, process};
	labels[count++] = (struct label){LABEL_SERVICE, service ? service : process};
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		bool is_of_thread = g_str_equal(keys[i], LABEL_TID) || g_str_equal(keys[i], LABEL_THREAD);

		labels[count] = (struct label){keys[i], label_set__find(set, keys[i])};
		count += labels[count].value && (!is_of_thread || logbook->options.keeps_threads);
	}
	return profile__intern_labels(slice, labels, count);
}

void logbook__add(struct logbook *logbook, struct profile *slice)
{
	g_autoptr(GArray) shares = g_array_copy(slice->shares);
	struct profile *reduced = profile__new();

	for (unsigned i = 0; i < shares->len; i++) {
		struct share *share = &g_array_index(shares, struct share, i);

		share->labels = shown_labels(logbook, slice, share);
	}
	profile__merge_shares(reduced, slice, shares, &(struct selection){0});
	profile__free(slice);
	reduced = thinning__fit(reduced, logbook->options.max_size);

	profile__append(logbook->all, reduced, NULL);
	logbook->all = thinning__fit(logbook->all, logbook->options.max_size);

	g_queue_push_tail(&logbook->recent, reduced);
	logbook->recent_ns += reduced->duration_ns;
	/* To the nearest slice, since each is a little longer or shorter than was asked. */
	while (logbook->recent.length > 1) {
		struct profile *oldest = g_queue_peek_head(&logbook->recent);

		if (logbook->recent_ns - oldest->duration_ns / 2 <= logbook->options.recent_ns)
			break;
		logbook->recent_ns -= oldest->duration_ns;
		profile__free(g_queue_pop_head(&logbook->recent));
	}
}

struct profile *logbook__copy(const struct logbook *logbook, enum extent extent)
{
	struct profile *copy = profile__new();

	if (extent == EXTENT_ALL)
		profile__append(copy, logbook->all, NULL);
	for (const GList *slice = logbook->recent.head; slice && extent == EXTENT_RECENT; slice = slice->next)
		profile__append(copy, slice->data, NULL);
	file_names__assign(copy);
	return copy;
}
