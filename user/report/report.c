/* SPDX-License-Identifier: MIT */
#include "report/report.h"

#include "format/format.h"
#include "profile/comparison.h"
#include "util/message.h"

#define TOP_CHANGES 5

static struct profile *compare(const struct profile *profile, struct report_side *side, enum basis basis)
{
	struct profile *base = report_side__read(side), *comparison = NULL;

	if (base && base->sample_type != profile->sample_type)
		fail("give a base of the same kind", "cannot compare %s time with the base's %s time",
		     sample_types[profile->sample_type].name, sample_types[base->sample_type].name);
	else if (base && !comparison__allows(profile, base, basis) && profile->period && base->period)
		fail("use --compare totals or shares", "cannot compare rates: %s does not give its duration",
		     profile->duration_ns ? "the base" : "the profile");
	else if (base && !comparison__allows(profile, base, basis))
		fail("give it with -F HZ, or use --compare shares",
		     "cannot compare times: %s does not give its sampling rate",
		     profile->period ? "the base" : "the profile");
	else if (base)
		comparison = comparison__new(profile, base, basis);
	profile__free(base);
	return comparison;
}

int report__write(struct destinations *destinations, struct report_side *now, struct report_side *base,
		  enum basis basis)
{
	struct profile *profile, *comparison = NULL;
	int result = -1;

	now->query.selection.drop_labels = !destinations__keep_labels(destinations);
	profile = report_side__read(now);
	if (profile && !base) {
		if (!destinations__use_stdout(destinations))
			table__write_summary(profile, stderr);
		else if (!destinations__print_table(destinations))
			table__write_filter(profile, stderr);
		result = destinations__write(destinations, profile);
	} else if (profile && (comparison = compare(profile, base, basis))) {
		if (!destinations__use_stdout(destinations))
			changes__write_top(comparison, stderr, TOP_CHANGES);
		else if (!destinations__print_table(destinations))
			changes__write_top(comparison, stderr, 0);
		result = destinations__write(destinations, comparison);
	}
	profile__free(comparison);
	profile__free(profile);
	return result ? EXIT_FAILED : EXIT_OK;
}
