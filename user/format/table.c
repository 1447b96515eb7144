/* SPDX-License-Identifier: MIT */
/* Functions by self and total time, as plain text. */
#include <inttypes.h>

#include "format/format.h"
#include "profile/filter.h"
#include "profile/totals.h"
#include "profile/views.h"
#include "util/clock.h"

#define TOP_FUNCTIONS 10
#define TOP_NATIVE_FUNCTIONS 5
#define PYTHON_KINDS (1u << KIND_PYTHON | 1u << KIND_CYTHON)
#define NATIVE_KINDS (1u << KIND_NATIVE | 1u << KIND_KERNEL)

static void write_value(const struct profile *profile, FILE *stream, uint64_t value)
{
	fprintf(stream, "%6.1f%% ", 100.0 * (double)value / (double)profile->total);
	if (profile->period)
		fprintf(stream, "%8.2f%s ", profile__amount(profile, value),
			profile__type(profile)->unit->shown_symbol);
	else
		fprintf(stream, "%9" PRIu64 " ", value);
}

/* Writes the first rows among the functions whose kind has its bit set in `kinds`. */
static void write_top(const struct profile *profile, FILE *stream, unsigned rows, const char *heading, unsigned kinds)
{
	g_autoptr(GArray) totals = totals__by_function(profile);
	const char *column = profile->period ? profile__type(profile)->column : "SAMPLES";

	/* The name comes last, where its width cannot upset the columns. */
	fprintf(stream, "%7s %9s %7s %9s %8s  %s\n", "SELF", column, "TOTAL", column, "HOT LINE", heading);
	for (unsigned i = 0; rows && i < totals->len; i++) {
		const struct function_total *row = &g_array_index(totals, struct function_total, i);
		g_autofree char *text = function__text(profile__function(profile, row->function), 0);
		g_autofree char *line = row->hottest_line ? g_strdup_printf("%d", row->hottest_line) : g_strdup("-");

		if (!(kinds & 1u << profile__function(profile, row->function)->kind))
			continue;
		rows--;
		write_value(profile, stream, row->self);
		write_value(profile, stream, row->total);
		fprintf(stream, "%8s  %s\n", line, text);
	}
}

void table__write_filter(const struct profile *profile, FILE *stream)
{
	g_autofree char *filter = filter__describe(profile);

	if (filter)
		fprintf(stream, "This has %s.\n", filter);
}

/* Python functions get a table of their own, because by self time the allocator and the kernel would crowd them out. */
void table__write_summary(const struct profile *profile, FILE *stream)
{
	auto_free(profile) *python = NULL;
	unsigned kinds = 0;

	for (uint32_t i = 0; i < profile->functions->len; i++)
		kinds |= 1u << profile__function(profile, i)->kind;
	table__write_filter(profile, stream);
	if (!(kinds & PYTHON_KINDS)) {
		write_top(profile, stream, TOP_FUNCTIONS, "FUNCTION", G_MAXUINT);
		return;
	}
	python = views__add(NULL, profile, (struct view_options){.drop_native = true});
	write_top(python, stream, TOP_FUNCTIONS, "FUNCTION, with the native code that it calls", G_MAXUINT);
	if (kinds & NATIVE_KINDS) {
		fputc('\n', stream);
		write_top(profile, stream, TOP_NATIVE_FUNCTIONS, "NATIVE FUNCTION", NATIVE_KINDS);
	}
}

static void write_whole(const struct profile *profile, FILE *stream)
{
	g_autofree char *total = profile__describe_total(profile);

	fprintf(stream, "%s: ", profile->title);
	if (profile__counts_samples(profile))
		fprintf(stream, "%" PRIu64 " samples%s", profile->total, profile->period ? ", " : "");
	fputs(profile->period ? total : "", stream);
	if (profile->duration_ns)
		fprintf(stream, " in %.2f s", seconds_of(profile->duration_ns));
	fputc('\n', stream);
	table__write_filter(profile, stream);
	fputc('\n', stream);
	write_top(profile, stream, G_MAXUINT, "FUNCTION", G_MAXUINT);
}

void table__write(const struct profile *profile, FILE *stream)
{
	if (profile->calls)
		calls_table__write(profile, stream);
	else if (profile->base)
		changes__write_top(profile, stream, G_MAXUINT);
	else
		write_whole(profile, stream);
}
