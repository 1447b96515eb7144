/* SPDX-License-Identifier: MIT */
/* How each function has changed since a profile's base, as plain text. */
#include "format/format.h"
#include "profile/comparison.h"
#include "profile/filter.h"
#include "util/clock.h"

/* One sample a minute at 99 Hz is 0.0002 cores, so amounts need four decimals. */
#define AMOUNT_FORMAT ".4f"
#define SHARE_FORMAT ".2f%%"

static void write_amount(const struct profile *profile, FILE *stream, double amount, bool is_change)
{
	if (profile->basis != BASIS_SHARES)
		fprintf(stream, is_change ? "%+9" AMOUNT_FORMAT " " : "%9" AMOUNT_FORMAT " ", amount);
	else
		fprintf(stream, is_change ? "%+8" SHARE_FORMAT " " : "%8" SHARE_FORMAT " ", 100 * amount);
}

static void write_row(const struct profile *profile, FILE *stream, const struct function_change *change)
{
	write_amount(profile, stream, change->self - change->base_self, true);
	if (change->base_self > 0)
		fprintf(stream, "%+7.0f%% ", 100 * (change->self / change->base_self - 1));
	else
		fprintf(stream, "%8s ", change->self > 0 ? "new" : "-");
	write_amount(profile, stream, change->base_self, false);
	write_amount(profile, stream, change->self, false);
	write_amount(profile, stream, change->total - change->base_total, true);
	fprintf(stream, " %s\n", change->text);
}

static void write_table(const struct profile *profile, FILE *stream, unsigned rows, bool python_level)
{
	/* A few rows in the order of their names would be an arbitrary choice. */
	enum table_order order =
		profile->tables.order == TABLE_BY_NAME && rows != G_MAXUINT ? TABLE_BY_SELF : profile->tables.order;
	g_autoptr(GArray) changes = comparison__changes(profile, python_level, order);
	unsigned written = 0, shrunk = 0, grown = 0;

	for (unsigned i = 0; i < changes->len; i++) {
		const struct function_change *change = &g_array_index(changes, struct function_change, i);
		bool is_native = change->kind == KIND_NATIVE || change->kind == KIND_KERNEL;

		if (is_native == python_level ||
		    (function_change__growth(change, order) > 0 ? grown++ : shrunk++) >= rows)
			continue;
		if (!written++)
			fprintf(stream, "\n%9s %8s %9s %9s %9s  %s\n", "SELF +/-", "RELATIVE", "BASE", "NOW",
				"TOTAL +/-", python_level ? "FUNCTION" : "NATIVE FUNCTION");
		write_row(profile, stream, change);
	}
}

static void write_total(const struct profile *profile, const struct profile *side, FILE *stream)
{
	fprintf(stream, "%" AMOUNT_FORMAT, (double)side->total * comparison__scale(profile, side));
	if (profile->basis == BASIS_RATES)
		fprintf(stream, " over %.1f s", seconds_of(side->duration_ns));
	else if (comparison__runs(side) > 1)
		fprintf(stream, " (the mean of %u runs)", comparison__runs(side));
}

void changes__write_top(const struct profile *profile, FILE *stream, unsigned rows)
{
	g_autofree char *filter = filter__describe(profile), *base_filter = filter__describe(profile->base);
	g_autofree char *basis = comparison__describe(profile);

	fprintf(stream, "%s, %s", profile->title, basis);
	if (profile->basis != BASIS_SHARES) {
		fputs(": ", stream);
		write_total(profile, profile, stream);
		fputs(", against ", stream);
		write_total(profile, profile->base, stream);
		fputs(" in the base", stream);
	}
	fputc('\n', stream);
	if (comparison__caveat(profile))
		fprintf(stream, "%s\n", comparison__caveat(profile));
	if (filter)
		fprintf(stream, "Now has %s\n", filter);
	if (base_filter)
		fprintf(stream, "The base has %s\n", base_filter);
	write_table(profile, stream, rows, true);
	write_table(profile, stream, rows, false);
}
