/* SPDX-License-Identifier: MIT */
/* Functions by self and total time, as plain text. */
#include <inttypes.h>

#include "format/format.h"
#include "profile/totals.h"
#include "util/clock.h"

static void write_time(const struct profile *profile, FILE *stream, uint64_t samples)
{
	fprintf(stream, "%6.1f%% %8.2fs ", 100.0 * (double)samples / (double)profile->total,
		seconds_of(samples * profile->period_ns));
}

void table__write_top(const struct profile *profile, FILE *stream, unsigned rows, const char *heading, unsigned kinds)
{
	g_autoptr(GArray) totals = totals__by_function(profile);

	/* The name comes last, where its width cannot upset the columns. */
	fprintf(stream, "%7s %9s %7s %9s %8s  %s\n", "SELF", "CPU", "TOTAL", "CPU", "HOT LINE", heading);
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

int table__write(const struct profile *profile, FILE *stream)
{
	fprintf(stream, "%s: %" PRIu64 " samples, %.2f s of CPU in %.2f s\n\n", profile->title, profile->total,
		seconds_of(profile->total * profile->period_ns), seconds_of(profile->duration_ns));
	table__write_top(profile, stream, G_MAXUINT, "FUNCTION", G_MAXUINT);
	return 0;
}
