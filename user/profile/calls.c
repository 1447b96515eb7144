/* SPDX-License-Identifier: MIT */
#include "profile/calls.h"

#include <fnmatch.h>
#include <string.h>

#include "profile/profile.h"
#include "util/compare.h"
#include "util/text.h"

struct sorting {
	const struct profile *profile;
	enum call_order order;
};

static void clear_function(void *element)
{
	struct called_function *function = element;

	g_free(function->path);
	g_array_unref(function->histogram);
	g_array_unref(function->callers);
}

struct calls *calls__new(void)
{
	struct calls *calls = g_new0(struct calls, 1);

	calls->functions = g_array_new(FALSE, FALSE, sizeof(struct called_function));
	g_array_set_clear_func(calls->functions, clear_function);
	return calls;
}

void calls__free(struct calls *calls)
{
	if (calls)
		g_array_unref(calls->functions);
	g_free(calls);
}

struct called_function *calls__add(struct calls *calls, uint32_t frame, const char *path)
{
	struct called_function function = {
		.frame = frame,
		.path = g_strdup(path),
		.histogram = g_array_new(FALSE, FALSE, sizeof(struct latency_bucket)),
		.callers = g_array_new(FALSE, FALSE, sizeof(struct caller)),
	};

	g_array_append_val(calls->functions, function);
	return &g_array_index(calls->functions, struct called_function, calls->functions->len - 1);
}

uint64_t called_function__quantile_ns(const struct called_function *function, double fraction)
{
	const struct latency_bucket *buckets = (const struct latency_bucket *)function->histogram->data;
	double rank = 0;

	for (unsigned i = 0; i < function->histogram->len; i++)
		rank += fraction * (double)buckets[i].count;
	for (unsigned i = 0; i < function->histogram->len; i++) {
		rank -= (double)buckets[i].count;
		if (rank <= 0 || i + 1 == function->histogram->len)
			return (buckets[i].from_ns + buckets[i].to_ns) / 2;
	}
	return 0;
}

static uint64_t key_of(const struct called_function *function, enum call_order order)
{
	const uint64_t keys[] = {[ORDER_TOTAL] = function->total_ns,
				 [ORDER_SELF] = function->self_ns,
				 [ORDER_CALLS] = function->calls,
				 [ORDER_EXCEPTIONS] = function->exceptions,
				 [ORDER_NAME] = 0};

	if (order == ORDER_P50 || order == ORDER_P99)
		return called_function__quantile_ns(function, order == ORDER_P50 ? 0.5 : 0.99);
	return keys[order];
}

static int compare_functions(const void *left, const void *right, void *context)
{
	const struct sorting *sorting = context;
	const struct called_function *a = left, *b = right;
	const struct frame *first = profile__frame(sorting->profile, a->frame),
			   *second = profile__frame(sorting->profile, b->frame);
	uint64_t key_a = key_of(a, sorting->order), key_b = key_of(b, sorting->order);

	return COMPARE(key_b, key_a)
		       ?: strcmp(profile__function(sorting->profile, first->function)->name, profile__function(sorting->profile, second->function)->name)
		       ?: COMPARE(first->line, second->line);
}

static int compare_callers(const void *left, const void *right)
{
	const struct caller *a = left, *b = right;

	return COMPARE(b->calls, a->calls) ?: COMPARE(b->total_ns, a->total_ns);
}

void calls__sort(struct calls *calls, const struct profile *profile, enum call_order order)
{
	g_array_sort_with_data(calls->functions, compare_functions,
			       &(struct sorting){.profile = profile, .order = order});
	for (unsigned i = 0; i < calls->functions->len; i++)
		g_array_sort(g_array_index(calls->functions, struct called_function, i).callers, compare_callers);
}

uint64_t calls__probe_cost_ns(const struct calls *calls)
{
	return 2 * (calls->trap_ns + calls->program_ns);
}

/* The glob is also compared as plain text, since the name of a Cython fused function has brackets. */
static bool matches(const char *glob, const char *text)
{
	return strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0;
}

bool call_view__shows(const struct call_view *view, const char *name, const char *path)
{
	for (unsigned i = 0; view->globs && i < view->globs->len; i++) {
		const char *glob = view->globs->pdata[i];

		if (matches(glob, name) || matches(glob, path) || matches(glob, text__base_name(path)))
			return true;
		for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
			if (matches(glob, dot + 1))
				return true;
		}
	}
	return !view->globs || !view->globs->len;
}
