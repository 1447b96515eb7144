/* SPDX-License-Identifier: MIT */
#include "profile/comparison.h"

#include <math.h>
#include <string.h>

#include "profile/file_names.h"
#include "profile/merge.h"
#include "profile/totals.h"
#include "profile/views.h"
#include "util/clock.h"

/* The stacks of `first` and `second`, with the values of one of them and the facts of `original`. */
static struct profile *side_of(const struct profile *original, const struct profile *valued,
			       const struct profile *first, const struct profile *second)
{
	struct profile *side = profile__new();
	g_autofree uint32_t *first_nodes = profile__intern_stacks(side, first);
	g_autofree uint32_t *second_nodes = profile__intern_stacks(side, second);

	for (uint32_t i = 0; i < valued->nodes->len; i++)
		profile__add(side, valued == first ? first_nodes[i] : second_nodes[i], profile__node(valued, i)->self);
	file_names__assign(side);
	side->title = g_strdup(original->title);
	side->host = g_strdup(original->host);
	side->start_ns = original->start_ns;
	side->duration_ns = original->duration_ns;
	side->sample_type = original->sample_type;
	side->period = original->period;
	side->coverage = original->coverage;
	side->recordings = original->recordings;
	side->filter = g_strdup(original->filter);
	side->filtered_out = original->filtered_out;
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

/*
 * A slower run also lasts longer, so its rates would hide the slowdown, and show all else as faster. A file that does
 * not say what it covers is taken to be like the one that it is compared with.
 */
static enum basis fitting_basis(const struct profile *profile, const struct profile *base)
{
	bool are_runs = has_side(profile, base, COVERS_RUNS) && !has_side(profile, base, COVERS_SPAN);
	enum basis basis = are_runs ? BASIS_TOTALS : BASIS_RATES;

	return comparison__allows(profile, base, basis) ? basis : BASIS_SHARES;
}

struct profile *comparison__new(const struct profile *profile, const struct profile *base, enum basis basis)
{
	struct profile *now = views__by_function(profile), *before = views__as_base_of(base, profile);
	struct profile *comparison = side_of(profile, now, now, before);

	comparison->base = side_of(base, before, now, before);
	comparison->basis = basis == BASIS_AUTO ? fitting_basis(profile, base) : basis;
	profile__free(now);
	profile__free(before);
	return comparison;
}

const char *comparison__describe(const struct profile *profile)
{
	if (profile->basis == BASIS_RATES)
		return profile->sample_type == SAMPLE_TYPE_CPU ? "by rates, in cores" : "by rates, in threads";
	return profile->basis == BASIS_TOTALS ? "by totals, in seconds" : "by shares of each side's total";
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
	if (profile->basis == BASIS_TOTALS)
		return has_span || has_side(profile, base, COVERS_UNKNOWN)
			       ? "A side is not known to be a whole run. Totals are right only if both did the same "
				 "work."
			       : NULL;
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
		return profile->sample_type == SAMPLE_TYPE_CPU ? "cores" : "threads";
	return profile->basis == BASIS_TOTALS ? "seconds" : "";
}

uint32_t comparison__runs(const struct profile *side)
{
	return side->coverage == COVERS_SPAN ? 1 : MAX(side->recordings, 1);
}

double comparison__scale(const struct profile *profile, const struct profile *side)
{
	if (profile->basis == BASIS_RATES)
		return (double)side->period / (double)side->duration_ns;
	return profile->basis == BASIS_TOTALS ? seconds_of(side->period) / comparison__runs(side)
					      : 1 / (double)side->total;
}

static void clear_change(void *change)
{
	g_free(((struct function_change *)change)->text);
}

/* What has not changed comes last. */
static int compare_changes(const void *left, const void *right)
{
	const struct function_change *a = left, *b = right;
	double first = a->self - a->base_self, second = b->self - b->base_self;

	if ((first > 0) != (second > 0))
		return first > 0 ? -1 : 1;
	if (first == second) {
		first = a->total - a->base_total;
		second = b->total - b->base_total;
	}
	if (fabs(first) != fabs(second))
		return fabs(first) > fabs(second) ? -1 : 1;
	return strcmp(a->text, b->text);
}

/* A view depends only on the stacks, so those of the two sides agree in their indexes too. */
static void add_side(GArray *changes, const struct profile *profile, const struct profile *side, bool python_level)
{
	struct profile *view = python_level ? views__python_level(side) : views__by_function(side);
	g_autoptr(GArray) totals = totals__by_function(view);
	double scale = comparison__scale(profile, side);

	g_array_set_size(changes, view->functions->len);
	for (unsigned i = 0; i < totals->len; i++) {
		const struct function_total *row = &g_array_index(totals, struct function_total, i);
		struct function_change *change = &g_array_index(changes, struct function_change, row->function);

		if (!change->text)
			change->text = function__text(profile__function(view, row->function), 0);
		change->kind = profile__function(view, row->function)->kind;
		*(side == profile ? &change->self : &change->base_self) = (double)row->self * scale;
		*(side == profile ? &change->total : &change->base_total) = (double)row->total * scale;
	}
	profile__free(view);
}

GArray *comparison__changes(const struct profile *profile, bool python_level)
{
	GArray *changes = g_array_new(FALSE, TRUE, sizeof(struct function_change));

	g_array_set_clear_func(changes, clear_change);
	add_side(changes, profile, profile, python_level);
	add_side(changes, profile, profile->base, python_level);
	for (unsigned i = changes->len; i-- > 0;) {
		if (!g_array_index(changes, struct function_change, i).text)
			g_array_remove_index_fast(changes, i);
	}
	g_array_sort(changes, compare_changes);
	return changes;
}
