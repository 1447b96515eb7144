/* SPDX-License-Identifier: MIT */
/* Reads an input of a report, and tells the user what was found in it. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "report/report.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/message.h"

#define LISTED_SERVICES 12
#define FILES_PER_PROGRESS 64

/* What the files turn out to hold, for the summary and for error messages. */
struct findings {
	unsigned files;
	uint64_t last_end_ns;
	const char *wanted_service;
	bool has_wanted_service;
	GPtrArray *services; /* the first few, to suggest if the wanted one is missing */
	bool has_more_services;
};

static char *range_text(uint64_t since_ns, uint64_t until_ns)
{
	g_autoptr(GDateTime) since = g_date_time_new_from_unix_local((gint64)(since_ns / NS_PER_SECOND));
	g_autoptr(GDateTime) until = g_date_time_new_from_unix_local((gint64)(until_ns / NS_PER_SECOND));
	g_autofree char *from = g_date_time_format(since, "%F %T %Z"), *to = g_date_time_format(until, "%F %T %Z");

	return g_strdup_printf("from %s to %s", since_ns ? from : "the beginning", until_ns ? to : "now");
}

bool report_input__divide(struct report_input *now_input, struct report_input *base_input, GError **error)
{
	struct archive_query *now = &now_input->query, *base = &base_input->query;

	if (!now->since_ns && !base->until_ns)
		return error__set(error, "add --base-until or --since",
				  "the base would take in all that it is compared with");
	if (!now->since_ns && !now->until_ns)
		now->since_ns = base->until_ns;
	if (!base->until_ns && base->since_ns < now->since_ns)
		base->until_ns = now->since_ns;
	return true;
}

bool report_input__check_range(const struct report_input *input, GError **error)
{
	g_autofree char *range = range_text(input->query.since_ns, input->query.until_ns);

	if (!input->query.until_ns || input->query.since_ns < input->query.until_ns)
		return true;
	return error__set(error, "the start is the earlier time, as in --since 2h --until 1h",
			  "the %s, %s, ends before it begins", input->is_base ? "base's range" : "range", range);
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

static void explain_empty(const struct report_input *input, const struct archive_counts *counts,
			  const struct findings *findings, GError **error)
{
	g_autofree char *list = g_strjoinv(", ", (char **)findings->services->pdata);
	g_autofree char *choices =
		g_strconcat("there are: ", list, findings->has_more_services ? " and more" : "", NULL);
	const struct selection *selection = &input->query.selection;
	const char *what = input->is_base ? "the base" : input->paths[1] ? "these paths" : input->paths[0];
	g_autofree char *range = range_text(input->query.since_ns, input->query.until_ns);

	if (!counts->read && counts->of_other_type)
		error__set(error, "give another --mode, or none", "no profile in %s is of %s", what,
			   sample_types[*input->query.only_type].words);
	else if (!counts->read && counts->out_of_range)
		error__set(error, "widen the range: a profile is in it if its start is",
			   "none of the %u profiles in %s starts %s", counts->out_of_range, what, range);
	else if (!counts->read && counts->left_out)
		error__set(error, NULL, "no profile in %s could be used", what);
	else if (!counts->read)
		error__set(error, "in a directory, krait reads the files that end in .pb.gz or .folded",
			   "no profiles in %s", what);
	else if (selection->service && !findings->has_wanted_service)
		error__set(error, *list ? choices : NULL, "no samples of the service '%s' in %s", selection->service,
			   what);
	else if (selection->match || *selection->labels)
		error__set(error, "loosen --match or --label", "no samples in %s pass the filters", what);
	else
		error__set(error, NULL, "no samples in %s", what);
}

static void print_summary(const struct report_input *input, const struct profile *profile,
			  const struct archive_counts *counts, const struct findings *findings)
{
	g_autofree char *range = range_text(profile->start_ns, findings->last_end_ns);
	g_autofree char *total = profile->period
					 ? profile__describe_total(profile)
					 : g_strdup_printf("%" PRIu64 " samples at an unknown rate", profile->total);

	progress__clear();
	fprintf(stderr, "%-7s %u file%s", input->is_base ? "base" : "read", counts->read, counts->read == 1 ? "" : "s");
	if (profile->start_ns)
		fprintf(stderr, " %s", range);
	fprintf(stderr, ": %s", total);
	if (profile->duration_ns)
		fprintf(stderr, " in %.2f s", seconds_of(profile->duration_ns));
	if (counts->of_other_type)
		fprintf(stderr, "; %u of another mode", counts->of_other_type);
	if (counts->left_out)
		fprintf(stderr, "; %u left out", counts->left_out);
	fputc('\n', stderr);
}

struct profile *report_input__read(const struct report_input *input, GError **error)
{
	g_autoptr(GPtrArray) services = g_ptr_array_new_null_terminated(1, g_free, TRUE);
	struct findings findings = {.services = services, .wanted_service = input->query.selection.service};
	struct archive_query query = input->query;
	struct archive_counts counts;
	struct profile *profile;

	query.context = &findings;
	query.on_window = on_window;
	query.on_left_out = on_left_out;
	profile = archive__read(input->paths, &query, &counts, error);
	if (profile && profile->total) {
		print_summary(input, profile, &counts, &findings);
	} else if (profile) {
		explain_empty(input, &counts, &findings, error);
		g_clear_pointer(&profile, profile__free);
	}
	return profile;
}
