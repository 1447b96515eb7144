/* SPDX-License-Identifier: MIT */
#include "session/missing_names.h"

#include "profile/unnamed.h"
#include "session/summary.h"
#include "targets/debug_package.h"
#include "util/compare.h"
#include "util/hash.h"

#define NOTICEABLE_PERCENT 5
#define MAX_LINES 2

struct share {
	const struct module *module;
	uint64_t value;
};

/* Time in the kernel, and under a marker such as [off-CPU], counts for the function that led there. */
static const struct function *innermost_function(const struct profile *profile, uint32_t node)
{
	const struct function *function = profile__function_at(profile, node);

	while ((function->kind == KIND_KERNEL || function->kind == KIND_MARKER) &&
	       (node = profile__node(profile, node)->parent) != NO_NODE)
		function = profile__function_at(profile, node);
	return function;
}

static int by_value(const void *left, const void *right)
{
	return COMPARE(((const struct share *)right)->value, ((const struct share *)left)->value);
}

/* Returns the time in each module's unnamed functions, as an array of struct share with the largest first. */
static GArray *unnamed_shares(const struct profile *profile)
{
	GArray *shares = g_array_new(FALSE, FALSE, sizeof(struct share));
	g_autoptr(GHashTable) indices = g_hash_table_new(NULL, NULL);

	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		uint64_t value = profile__node(profile, i)->self;
		const struct function *function = value ? innermost_function(profile, i) : NULL;

		if (!function || !function->module || !function__is_unnamed(function))
			continue;
		if (!g_hash_table_contains(indices, function->module)) {
			g_hash_table_insert(indices, (void *)function->module, GUINT_TO_POINTER(shares->len));
			g_array_append_vals(shares, &(struct share){.module = function->module}, 1);
		}
		g_array_index(shares, struct share, GPOINTER_TO_UINT(g_hash_table_lookup(indices, function->module)))
			.value += value;
	}
	g_array_sort(shares, by_value);
	return shares;
}

static char *advice_for(const struct libraries *libraries, const struct module *module)
{
	const struct library *library;

	for (EACH_VALUE(library, libraries->by_id)) {
		char *advice =
			g_strcmp0(library->wanted_build_id, module->build_id) ? NULL : debug_package__advice(library);

		if (advice)
			return advice;
	}
	return NULL;
}

void missing_names__print(const struct session *session)
{
	g_autoptr(GArray) shares = unnamed_shares(session->profile);

	for (unsigned i = 0, lines = 0; i < shares->len && lines < MAX_LINES; i++) {
		const struct share *share = &g_array_index(shares, struct share, i);
		double percent = 100.0 * (double)share->value / (double)session->profile->total;
		g_autofree char *advice =
			percent >= NOTICEABLE_PERCENT ? advice_for(session->processes->libraries, share->module) : NULL;

		if (advice)
			summary__line("unnamed", "%.0f%% is in functions of %s; for their names, %s", percent,
				      share->module->name, advice);
		lines += advice != NULL;
	}
}
