/* SPDX-License-Identifier: MIT */
/* How each function has changed since a profile's base, as plain text. */
#include "format/format.h"
#include "profile/comparison.h"
#include "util/clock.h"

/* Cores to four decimals tell one sample in a minute at 99 Hz from none. */
#define CORES_FORMAT ".4f"
#define SHARE_FORMAT ".2f%%"

static void write_amount(const struct profile *profile, FILE *stream, double amount, bool is_change)
{
	if (comparison__is_in_cores(profile))
		fprintf(stream, is_change ? "%+9" CORES_FORMAT " " : "%9" CORES_FORMAT " ", amount);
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
	g_autoptr(GArray) changes = comparison__changes(profile, python_level);
	unsigned written = 0, shrunk = 0, grown = 0;

	for (unsigned i = 0; i < changes->len; i++) {
		const struct function_change *change = &g_array_index(changes, struct function_change, i);
		bool is_native = change->kind == KIND_NATIVE || change->kind == KIND_KERNEL;

		if (is_native == python_level || (change->self > change->base_self ? grown++ : shrunk++) >= rows)
			continue;
		if (!written++)
			fprintf(stream, "\n%9s %8s %9s %9s %9s  %s\n", "SELF +/-", "RELATIVE", "BASE", "NOW",
				"TOTAL +/-", python_level ? "FUNCTION" : "NATIVE FUNCTION");
		write_row(profile, stream, change);
	}
}

void changes__write_top(const struct profile *profile, FILE *stream, unsigned rows)
{
	const struct profile *base = profile->base;

	if (comparison__is_in_cores(profile))
		fprintf(stream,
			"%s, in %s: %" CORES_FORMAT " over %.1f s, against %" CORES_FORMAT " over %.1f s in the base\n",
			profile->title, comparison__unit(profile),
			(double)profile->total * comparison__scale(profile, profile), seconds_of(profile->duration_ns),
			(double)base->total * comparison__scale(profile, base), seconds_of(base->duration_ns));
	else
		fprintf(stream,
			"%s, in shares of each side's total, not in cores: %s does not give its duration or rate\n",
			profile->title, profile->period_ns && profile->duration_ns ? "the base" : "it");
	write_table(profile, stream, rows, true);
	write_table(profile, stream, rows, false);
}
