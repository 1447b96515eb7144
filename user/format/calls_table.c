/* SPDX-License-Identifier: MIT */
/* A trace's functions, as plain text. */
#include <inttypes.h>

#include "format/format.h"
#include "profile/calls.h"
#include "util/clock.h"

#define TOP_CALLERS 3
#define BAR_WIDTH 40

#define HEADING "      CALLS     TOTAL      SELF       P50       P99   EXCEPT  FUNCTION\n"
#define INDENT "%62s" /* as wide as the columns before a function's name */

struct duration_text {
	char text[16];
};

/* Formats a duration with three significant digits, or with more from 1,000 seconds on. */
static struct duration_text duration(uint64_t ns)
{
	static const char *const units[] = {"ns", "us", "ms", "s"};
	struct duration_text result;
	double value = (double)ns;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
		value /= 1000;
	g_snprintf(result.text, sizeof(result.text), "%.*f %s", unit ? (value < 99.95) + (value < 9.995) : 0, value,
		   units[unit]);
	return result;
}

static struct duration_text quantile(const struct called_function *function, double fraction)
{
	return function->histogram->len ? duration(called_function__quantile_ns(function, fraction))
					: (struct duration_text){"-"};
}

static void write_callers(const struct profile *profile, const struct called_function *function, FILE *stream)
{
	for (unsigned i = 0; i < MIN(function->callers->len, TOP_CALLERS); i++) {
		const struct caller *caller = &g_array_index(function->callers, struct caller, i);
		g_autofree char *text = profile__frame_text(profile, caller->frame);

		if (caller->calls)
			fprintf(stream, INDENT "  %" PRIu64 " from %s\n", "", caller->calls, text);
	}
}

/* Writes a row for each power of two of nanoseconds. */
static void write_histogram(const struct called_function *function, FILE *stream)
{
	uint64_t counts[64] = {0}, most = 0;
	unsigned first = G_N_ELEMENTS(counts), last = 0;

	for (unsigned i = 0; i < function->histogram->len; i++) {
		const struct latency_bucket *bucket = &g_array_index(function->histogram, struct latency_bucket, i);

		last = g_bit_storage(bucket->to_ns - 1) - 1;
		first = MIN(first, last);
		counts[last] += bucket->count;
		most = MAX(most, counts[last]);
	}
	for (unsigned power = first; most && power <= last && power < G_N_ELEMENTS(counts); power++) {
		g_autofree char *bar = g_strnfill((counts[power] * BAR_WIDTH + most - 1) / most, '#');
		bool is_from_zero =
			power == first && !g_array_index(function->histogram, struct latency_bucket, 0).from_ns;

		fprintf(stream, "%20s to %-8s %10" PRIu64 " |%s\n",
			duration(is_from_zero ? 0 : UINT64_C(1) << power).text, duration(UINT64_C(2) << power).text,
			counts[power], bar);
	}
}

static void write_row(const struct profile *profile, const struct called_function *function, FILE *stream)
{
	g_autofree char *text = profile__frame_text(profile, function->frame);

	fprintf(stream, "%11" PRIu64 " %9s %9s %9s %9s %8" PRIu64 "  %s", function->calls,
		duration(function->total_ns).text, duration(function->self_ns).text, quantile(function, 0.5).text,
		quantile(function, 0.99).text, function->exceptions, text);
	if (function->unfinished)
		fprintf(stream, " [%" PRIu64 " unfinished]", function->unfinished);
	fputc('\n', stream);
}

void calls_table__write_top(const struct profile *profile, FILE *stream, unsigned rows)
{
	const GArray *functions = profile->calls->functions;

	table__write_filter(profile, stream);
	fputs(HEADING, stream);
	for (unsigned i = 0; i < MIN(functions->len, rows); i++)
		write_row(profile, &g_array_index(functions, struct called_function, i), stream);
}

char *calls_table__probe_cost(const struct profile *profile)
{
	const struct calls *calls = profile->calls;

	return g_strdup_printf("%s a call, about half of it in the call's own time and the rest in its caller's%s",
			       duration(calls__probe_cost_ns(calls)).text,
			       calls->has_slow_probes ? "; this Python has no place for a cheap probe" : "");
}

void calls_table__write(const struct profile *profile, FILE *stream)
{
	const GArray *functions = profile->calls->functions;
	g_autofree char *cost = calls_table__probe_cost(profile);

	fprintf(stream, "%s: %u function%s in %.2f s\nThe probes cost %s.\n", profile->title, functions->len,
		functions->len == 1 ? "" : "s", seconds_of(profile->duration_ns), cost);
	table__write_filter(profile, stream);
	fputc('\n', stream);
	fputs(HEADING, stream);
	for (unsigned i = 0; i < functions->len; i++) {
		const struct called_function *function = &g_array_index(functions, struct called_function, i);

		write_row(profile, function, stream);
		write_callers(profile, function, stream);
		if (profile->calls->show_histograms)
			write_histogram(function, stream);
	}
}
