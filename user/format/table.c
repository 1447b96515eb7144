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

static void write_time(const struct profile *profile, FILE *stream, uint64_t samples)
{
	fprintf(stream, "%6.1f%% ", 100.0 * (double)samples / (double)profile->total);
	if (profile->period)
		fprintf(stream, "%8.2fs ", seconds_of(samples * profile->period));
	else
		fprintf(stream, "%9" PRIu64 " ", samples);
}

void table__write_top(const struct profile *profile, FILE *stream, unsigned rows, const char *heading, unsigned kinds)
{
	g_autoptr(GArray) totals = totals__by_function(profile);
	const char *time = !profile->period ? "SAMPLES" : profile->sample_type == SAMPLE_TYPE_CPU ? "CPU" : "TIME";

	/* The name comes last, where its width cannot upset the columns. */
	fprintf(stream, "%7s %9s %7s %9s %8s  %s\n", "SELF", time, "TOTAL", time, "HOT LINE", heading);
	for (unsigned i = 0; rows && i < totals->len; i++) {
		const struct function_total *row = &g_array_index(totals, struct function_total, i);
		g_autofree char *text = function__text(profile__function(profile, row->function), 0);
		g_autofree char *line = row->hottest_line ? g_strdup_printf("%d", row->hottest_line) : g_strdup("-");

		if (!(kinds & 1u << profile__function(profile, row->function)->kind))
			continue;
		rows--;
		write_time(profile, stream, row->self);
		write_time(profile, stream, row->total);
		fprintf(stream, "%8s  %s\n", line, text);
	}
}

static bool has_kinds(const struct profile *profile, unsigned kinds)
{
	for (uint32_t i = 0; i < profile->functions->len; i++) {
		if (kinds & 1u << profile__function(profile, i)->kind)
			return true;
	}
	return false;
}

void table__write_filter(const struct profile *profile, FILE *stream)
{
	g_autofree char *filter = filter__describe(profile);

	if (filter)
		fprintf(stream, "This has %s.\n", filter);
}

/* Python's own functions first: by plain self time, the allocator and the kernel would crowd them out. */
void table__write_summary(const struct profile *profile, FILE *stream)
{
	unsigned native = 1u << KIND_NATIVE | 1u << KIND_KERNEL;
	struct profile *python;

	table__write_filter(profile, stream);
	if (!has_kinds(profile, 1u << KIND_PYTHON | 1u << KIND_CYTHON)) {
		table__write_top(profile, stream, TOP_FUNCTIONS, "FUNCTION", G_MAXUINT);
		return;
	}
	python = views__python_level(profile);
	table__write_top(python, stream, TOP_FUNCTIONS, "FUNCTION, with the native code that it calls", G_MAXUINT);
	profile__free(python);
	if (has_kinds(profile, native)) {
		fputc('\n', stream);
		table__write_top(profile, stream, TOP_NATIVE_FUNCTIONS, "NATIVE FUNCTION", native);
	}
}

static void write_heading(const struct profile *profile, FILE *stream)
{
	fprintf(stream, "%s: ", profile->title);
	if (profile__counts_samples(profile))
		fprintf(stream, "%" PRIu64 " samples%s", profile->total, profile->period ? ", " : "");
	if (profile->period)
		fprintf(stream, "%.2f s of %s", seconds_of(profile->total * profile->period),
			sample_types[profile->sample_type].words);
	if (profile->duration_ns)
		fprintf(stream, " in %.2f s", seconds_of(profile->duration_ns));
	fputc('\n', stream);
	table__write_filter(profile, stream);
	fputc('\n', stream);
}

int table__write(const struct profile *profile, FILE *stream)
{
	if (profile->calls)
		return calls_table__write(profile, stream);
	if (profile->base) {
		changes__write_top(profile, stream, G_MAXUINT);
	} else {
		write_heading(profile, stream);
		table__write_top(profile, stream, G_MAXUINT, "FUNCTION", G_MAXUINT);
	}
	return 0;
}
