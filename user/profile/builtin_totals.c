/* SPDX-License-Identifier: MIT */
#include "profile/builtin_totals.h"

#include "profile/markers.h"

/* Returns for each node its innermost builtin. That is NO_NODE if Python code or the collector runs in between. */
static uint32_t *find_builtins(const struct profile *profile)
{
	uint32_t *builtins = g_new(uint32_t, profile->nodes->len + 1);

	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		const struct function *function = profile__function_at(profile, i);
		uint32_t parent = profile__node(profile, i)->parent;
		bool continues = function->kind == KIND_NATIVE || function->kind == KIND_KERNEL ||
				 (function->kind == KIND_MARKER && !function__marks_work(function));

		builtins[i] = function->is_builtin ? i : continues && parent != NO_NODE ? builtins[parent] : NO_NODE;
	}
	return builtins;
}

GArray *builtin_totals__all(const struct profile *profile)
{
	g_autofree uint32_t *rows = totals__rows_of_nodes(profile), *builtins = find_builtins(profile);

	for (uint32_t i = 0; i < profile->nodes->len; i++)
		rows[i] = builtins[i] == NO_NODE ? rows[i] : builtins[i];
	return totals__by_rows(profile, rows);
}

GArray *builtin_totals__inside(const struct profile *profile, uint32_t builtin)
{
	g_autofree uint32_t *rows = totals__rows_of_nodes(profile), *builtins = find_builtins(profile);

	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		if (builtins[i] == NO_NODE ||
		    profile__function_at(profile, builtins[i]) != profile__function(profile, builtin))
			rows[i] = NO_NODE;
	}
	return totals__by_rows(profile, rows);
}
