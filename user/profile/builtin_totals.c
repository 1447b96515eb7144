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

/* Returns the innermost named function outside the kernel if the node ends a wait in native code, or else the node. */
static uint32_t blocking_call(const struct profile *profile, const uint32_t *rows, uint32_t node)
{
	const struct function *function = profile__function_at(profile, node);
	uint32_t caller = profile__node(profile, node)->parent;

	if (function->kind != KIND_MARKER || !g_str_equal(function->name, MARKER_OFF_CPU))
		return node;
	while (caller != NO_NODE && profile__function_at(profile, caller)->kind == KIND_KERNEL)
		caller = profile__node(profile, caller)->parent;
	return caller != NO_NODE && profile__function_at(profile, rows[caller])->kind == KIND_NATIVE ? rows[caller]
												     : node;
}

GArray *builtin_totals__all(const struct profile *profile)
{
	g_autofree uint32_t *rows = totals__rows_of_nodes(profile), *builtins = find_builtins(profile);

	for (uint32_t i = 0; i < profile->nodes->len; i++)
		rows[i] = builtins[i] == NO_NODE ? blocking_call(profile, rows, rows[i]) : builtins[i];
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
