/* SPDX-License-Identifier: MIT */
#include "top/rows.h"

#include <string.h>

#include "profile/labels.h"

void amounts__add(struct amounts *sum, const struct amounts *part)
{
	sum->time += part->time;
	sum->on_cpu += part->on_cpu;
	sum->with_gil += part->with_gil;
	sum->gil_wait += part->gil_wait;
	sum->free_threaded += part->free_threaded;
}

struct amounts amounts__of(const struct profile *profile, const struct share *share)
{
	const struct label_set *set = profile__labels(profile, share->labels);
	const char *state = label_set__find(set, LABEL_STATE);
	const char *version = label_set__find(set, LABEL_PYTHON_VERSION);
	uint64_t time = share->value * profile->period_ns;

	return (struct amounts){
		.time = time,
		.on_cpu = !state || g_str_equal(state, "running") ? time : 0,
		.with_gil = label_set__find(set, LABEL_GIL) ? time : 0,
		.gil_wait = state && g_str_equal(state, "gil_wait") ? time : 0,
		.free_threaded = version && g_str_has_suffix(version, "t") ? time : 0,
	};
}

GPtrArray *rows__new(void)
{
	return g_ptr_array_new_with_free_func(row__free);
}

struct row *row__new(char *key, char *text)
{
	struct row *row = g_new(struct row, 1);

	*row = (struct row){.key = key, .text = text};
	return row;
}

void row__free(void *pointer)
{
	struct row *row = pointer;

	if (!row)
		return;
	g_free(row->key);
	g_free(row->text);
	g_free(row->function);
	g_free(row->id);
	g_free(row->version);
	g_free(row);
}

bool row__matches(const struct row *row, const char *filter)
{
	g_autofree char *text = NULL, *wanted = NULL;

	if (!*filter)
		return true;
	/* Folding is most of the cost of a large table. */
	if (g_str_is_ascii(row->text) && g_str_is_ascii(filter))
		return strcasestr(row->text, filter);
	text = g_utf8_casefold(row->text, -1);
	wanted = g_utf8_casefold(filter, -1);
	return strstr(text, wanted);
}
