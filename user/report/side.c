/* SPDX-License-Identifier: MIT */
#include "report/side.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "util/clock.h"
#include "util/message.h"

#define LISTED_SERVICES 12
#define FILES_PER_PROGRESS 64

struct findings {
	unsigned files;
	uint64_t last_end_ns;
	/* The first few, to choose from. */
	GPtrArray *services;
	bool has_more_services;
	bool has_wanted_service;
	const char *wanted_service;
};

static char *local_time(uint64_t ns, const char *otherwise)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_local((gint64)(ns / NS_PER_SECOND));

	return ns ? g_date_time_format(time, "%F %T %Z") : g_strdup(otherwise);
}

static char *range_text(uint64_t since_ns, uint64_t until_ns)
{
	g_autofree char *since = local_time(since_ns, "the beginning"), *until = local_time(until_ns, "now");

	return g_strdup_printf("from %s to %s", since, until);
}

int report_side__divide(struct report_side *side, struct report_side *base_side)
{
	struct archive_query *now = &side->query, *base = &base_side->query;

	if (!now->since_ns && !base->until_ns)
		return fail("add --base-until or --since", "the base would take in all that it is compared with");
	if (!now->since_ns && !now->until_ns)
		now->since_ns = base->until_ns;
	if (!base->until_ns && base->since_ns < now->since_ns)
		base->until_ns = now->since_ns;
	return 0;
}

int report_side__check_range(const struct report_side *side)
{
	g_autofree char *range = range_text(side->query.since_ns, side->query.until_ns);

	if (!side->query.until_ns || side->query.since_ns < side->query.until_ns)
		return 0;
	return fail("the start is the earlier time, as in --since 2h --until 1h", "the %s, %s, ends before it begins",
		    side->is_base ? "base's range" : "range", range);
}

static void on_window(void *context, const struct archive_window *window)
{
	struct findings *findings = context;

	if (++findings->files % FILES_PER_PROGRESS == 0)
		progress("%u files read", findings->files);
	findings->last_end_ns = MAX(findings->last_end_ns, window->start_ns + window->duration_ns);
	for (unsigned i = 0; findings->wanted_service && i < window->count; i++) {
		const char *service = window->services[i].service;

		findings->has_wanted_service |= strcmp(service, findings->wanted_service) == 0;
		if (!*service || g_ptr_array_find_with_equal_func(findings->services, service, g_str_equal, NULL))
			continue;
		if (findings->services->len < LISTED_SERVICES)
			g_ptr_array_add(findings->services, g_strdup(service));
		else
			findings->has_more_services = true;
	}
}

static void on_left_out(G_GNUC_UNUSED void *context, const char *path, const char *reason)
{
	message("left out %s: %s", path, reason);
}

static const char *remedy_for(const GError *error)
{
	switch (error->code) {
	case ARCHIVE_OTHER_TYPE:
		return "choose one with --mode, or report on each by itself";
	case ARCHIVE_UNKNOWN_PERIOD:
		return "give the rate with -F HZ, or -F 1000000 if the counts are microseconds of CPU; for other time, "
		       "--mode";
	default:
		return NULL;
	}
}

static void explain_service(const struct findings *findings, const char *what)
{
	g_autofree char *list = g_strjoinv(", ", (char **)findings->services->pdata);
	g_autofree char *remedy =
		g_strconcat("there are: ", list, findings->has_more_services ? " and more" : "", NULL);

	fail(*list ? remedy : NULL, "no samples of the service '%s' in %s", findings->wanted_service, what);
}

static void explain_empty(const struct report_side *side, const struct archive_counts *counts,
			  const struct findings *findings)
{
	const struct selection *selection = &side->query.selection;
	const char *what = side->is_base ? "the base" : side->paths[1] ? "these paths" : side->paths[0];
	g_autofree char *range = range_text(side->query.since_ns, side->query.until_ns);

	if (!counts->read && counts->of_other_type)
		fail("give another --mode, or none", "no profile in %s is of %s", what,
		     sample_types[*side->query.only_type].words);
	else if (!counts->read && counts->out_of_range)
		fail("widen the range: a profile is in it if its start is", "none of the %u profiles in %s starts %s",
		     counts->out_of_range, what, range);
	else if (!counts->read && counts->left_out)
		fail(NULL, "no profile in %s could be used", what);
	else if (!counts->read)
		fail("in a directory, krait reads the files that end in .pb.gz or .folded", "no profiles in %s", what);
	else if (selection->service && !findings->has_wanted_service)
		explain_service(findings, what);
	else if (selection->match || *selection->labels)
		fail("loosen --match or --label", "no samples in %s pass the filters", what);
	else
		fail(NULL, "no samples in %s", what);
}

static void print_summary(const struct report_side *side, const struct profile *profile,
			  const struct archive_counts *counts, const struct findings *findings)
{
	g_autofree char *range = range_text(profile->start_ns, findings->last_end_ns);

	progress__clear();
	fprintf(stderr, "%-7s %u file%s", side->is_base ? "base" : "read", counts->read, counts->read == 1 ? "" : "s");
	if (profile->start_ns)
		fprintf(stderr, " %s", range);
	if (profile->period)
		fprintf(stderr, ": %.2f s of %s", seconds_of(profile->total * profile->period),
			sample_types[profile->sample_type].words);
	else
		fprintf(stderr, ": %" PRIu64 " samples at an unknown rate", profile->total);
	if (profile->duration_ns)
		fprintf(stderr, " in %.2f s", seconds_of(profile->duration_ns));
	if (counts->of_other_type)
		fprintf(stderr, "; %u of another mode", counts->of_other_type);
	if (counts->left_out)
		fprintf(stderr, "; %u left out", counts->left_out);
	fputc('\n', stderr);
}

struct profile *report_side__read(const struct report_side *side)
{
	g_autoptr(GPtrArray) services = g_ptr_array_new_null_terminated(1, g_free, TRUE);
	struct findings findings = {.services = services, .wanted_service = side->query.selection.service};
	struct archive_query query = side->query;
	g_autoptr(GError) error = NULL;
	struct archive_counts counts;
	struct profile *profile;

	query.context = &findings;
	query.on_window = on_window;
	query.on_left_out = on_left_out;
	profile = archive__read(side->paths, &query, &counts, &error);
	if (!profile) {
		fail(remedy_for(error), "%s", error->message);
	} else if (!profile->total) {
		explain_empty(side, &counts, &findings);
		g_clear_pointer(&profile, profile__free);
	} else {
		print_summary(side, profile, &counts, &findings);
	}
	return profile;
}
