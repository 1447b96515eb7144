/* SPDX-License-Identifier: MIT */
#include "profile/comparison.h"

#include <math.h>
#include <string.h>

#include "profile/file_names.h"
#include "profile/short_names.h"
#include "profile/totals.h"
#include "profile/views.h"
#include "util/clock.h"
#include "util/compare.h"

static struct profile *new_side(const struct profile *profile, const struct profile *base, GHashTable *moved,
				bool is_base)
{
	const struct profile *original = is_base ? base : profile;
	struct profile *side =
		views__add(NULL, profile, (struct view_options){.drop_lines = true, .drop_values = is_base});

	views__add(side, base, (struct view_options){.drop_lines = true, .drop_values = !is_base, .moved = moved});
	file_names__assign(side);
	profile__copy_details(side, original);
	side->tables = profile->tables;
	return side;
}

bool comparison__allows(const struct profile *profile, const struct profile *base, enum basis basis)
{
	if (basis == BASIS_RATES && !(profile->duration_ns && base->duration_ns))
		return false;
	return (basis != BASIS_RATES && basis != BASIS_TOTALS) || (profile->period && base->period);
}

static bool has_side(const struct profile *profile, const struct profile *base, enum coverage coverage)
{
	return profile->coverage == coverage || base->coverage == coverage;
}

struct profile *comparison__new(const struct profile *profile, const struct profile *base, enum basis basis)
{
	g_autoptr(GHashTable) moved = moved_files__find(base, profile);
	struct profile *comparison = new_side(profile, base, moved, false);
	/*
	 * Whole runs are compared by totals: a slower run also lasts longer, so rates would hide the slowdown. A file
	 * of unknown coverage is assumed to be like the other side.
	 */
	bool are_runs = has_side(profile, base, COVERS_RUNS) && !has_side(profile, base, COVERS_SPAN);

	comparison->base = new_side(profile, base, moved, true);
	if (basis == BASIS_AUTO)
		basis = are_runs ? BASIS_TOTALS : BASIS_RATES;
	comparison->basis = comparison__allows(profile, base, basis) ? basis : BASIS_SHARES;
	return comparison;
}

char *comparison__describe(const struct profile *profile)
{
	if (profile->basis == BASIS_SHARES)
		return g_strdup("by shares of each side's total");
	return g_strdup_printf("by %s, in %s", profile->basis == BASIS_RATES ? "rates" : "totals",
			       comparison__unit(profile));
}

const char *comparison__caveat(const struct profile *profile)
{
	const struct profile *base = profile->base;
	bool has_span = has_side(profile, base, COVERS_SPAN), has_runs = has_side(profile, base, COVERS_RUNS);

	if (profile->basis == BASIS_SHARES && !comparison__allows(profile, base, BASIS_TOTALS))
		return "A side does not give its sampling rate. A share also falls when another grows: for whole runs, "
		       "give -F HZ and --compare totals.";
	if (profile->basis == BASIS_SHARES)
		return "A share also falls when another grows: for whole runs, give --compare totals.";
	if (profile->basis == BASIS_TOTALS && profile->coverage == COVERS_RUNS && base->coverage == COVERS_RUNS)
		return NULL;
	if (profile->basis == BASIS_TOTALS)
		return "A side is not known to be a whole run. Totals are right only if both did the same work.";
	if (has_runs && has_span)
		return "Only one side is a whole run. If both did the same work, give --compare totals.";
	if (has_runs)
		return "A slower run also lasts longer, so rates hide its slowdown.";
	return has_span ? NULL
			: "The files do not say whether they are whole runs. If they are, rates hide a slowdown: give "
			  "--compare totals.";
}

const char *comparison__unit(const struct profile *profile)
{
	if (profile->basis == BASIS_RATES)
		return profile__type(profile)->rate_unit;
	return profile->basis == BASIS_TOTALS ? profile__type(profile)->unit->shown_name : "";
}

uint32_t comparison__runs(const struct profile *side)
{
	return side->coverage == COVERS_SPAN ? 1 : MAX(side->recordings, 1);
}

double comparison__scale(const struct profile *profile, const struct profile *side)
{
	if (profile->basis == BASIS_SHARES)
		return 1 / (double)side->total;
	if (profile->basis == BASIS_TOTALS)
		return profile__amount(side, 1) / comparison__runs(side);
	return (double)side->period / (double)side->duration_ns *
	       (NS_PER_SECOND / profile__type(side)->unit->shown_size);
}

static void clear_change(void *change)
{
	g_free(((struct function_change *)change)->text);
}

double function_change__growth(const struct function_change *change, enum table_order order)
{
	return order == TABLE_BY_TOTAL ? change->total - change->base_total : change->self - change->base_self;
}

/* A function whose time has not changed comes last. */
static int compare_changes(const void *left, const void *right, void *context)
{
	const struct function_change *a = left, *b = right;
	enum table_order order = GPOINTER_TO_UINT(context),
			 other = order == TABLE_BY_TOTAL ? TABLE_BY_SELF : TABLE_BY_TOTAL;
	double first = function_change__growth(a, order), second = function_change__growth(b, order);

	if (order == TABLE_BY_NAME)
		return strcmp(a->text, b->text);
	if ((first > 0) != (second > 0))
		return first > 0 ? -1 : 1;
	if (first == second) {
		first = function_change__growth(a, other);
		second = function_change__growth(b, other);
	}
	return COMPARE(fabs(second), fabs(first)) ?: strcmp(a->text, b->text);
}

/* Both sides have the same stacks, so a function has the same index in the views of both. */
static void add_side(GArray *changes, const struct profile *profile, const struct profile *side, bool python_level)
{
	auto_free(profile) *view = views__add(NULL, side, (struct view_options){.drop_native = python_level});
	g_autoptr(GArray) totals = NULL;
	double scale = comparison__scale(profile, side);

	view->tables = side->tables;
	totals = totals__by_function(view);
	g_array_set_size(changes, view->functions->len);
	for (unsigned i = 0; i < totals->len; i++) {
		const struct function_total *row = &g_array_index(totals, struct function_total, i);
		struct function_change *change = &g_array_index(changes, struct function_change, row->function);

		if (!change->text)
			change->text = function__short_text(profile__function(view, row->function), 0);
		change->kind = profile__function(view, row->function)->kind;
		*(side == profile ? &change->self : &change->base_self) = (double)row->self * scale;
		*(side == profile ? &change->total : &change->base_total) = (double)row->total * scale;
	}
}

GArray *comparison__changes(const struct profile *profile, bool python_level, enum table_order order)
{
	GArray *changes = g_array_new(FALSE, TRUE, sizeof(struct function_change));

	g_array_set_clear_func(changes, clear_change);
	add_side(changes, profile, profile, python_level);
	add_side(changes, profile, profile->base, python_level);
	for (unsigned i = changes->len; i-- > 0;) {
		if (!g_array_index(changes, struct function_change, i).text)
			g_array_remove_index_fast(changes, i);
	}
	g_array_sort_with_data(changes, compare_changes, GUINT_TO_POINTER(order));
	return changes;
}
