/* SPDX-License-Identifier: MIT */
#include "report/report.h"
#include "commands/commands.h"
#include "commands/values.h"
#include "os/privileges.h"
#include "output/destinations.h"
#include "util/clock.h"

static bool has_base(const struct report_request *report)
{
	return report->base.paths->len || report->base.since || report->base.until;
}

static bool prepare_input(struct request *request, bool is_base, GDateTime *now, GError **error)
{
	struct report_request *report = &request->report;
	const struct input_request *input = is_base ? &report->base : &report->main;
	struct report_input *prepared = is_base ? &report->base_input : &report->main_input;
	struct archive_query *query = &prepared->query;

	prepared->is_base = is_base;
	prepared->tables = request__tables(request);
	prepared->paths = (const char *const *)(input->paths->len ? input->paths : report->main.paths)->pdata;
	*query = (struct archive_query){
		.selection = {.service = report->service,
			      .labels = (const char *const *)report->labels->pdata,
			      .match = report->match,
			      .drop_lines = request->session.no_lines,
			      .drop_native = request->session.no_native,
			      .drop_labels = true},
		.only_type = report->has_sample_type ? &report->sample_type : NULL,
		.default_period_ns = report->sample_type == SAMPLE_TYPE_CPU ? report->default_period_ns : NS_PER_US,
	};
	if (input->since)
		query->since_ns = values__parse_time(is_base ? "base-since" : "since", input->since, now, 0, error);
	if (input->since && !query->since_ns)
		return false;
	if (input->until)
		query->until_ns =
			values__parse_time(is_base ? "base-until" : "until", input->until, now, query->since_ns, error);
	return !input->until || query->until_ns;
}

static bool prepare(struct request *request, GError **error)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	struct report_request *report = &request->report;
	bool shares_paths = has_base(report) && !report->base.paths->len;

	if (report->sample_type != SAMPLE_TYPE_CPU && report->default_period_ns)
		return error__set(error, "leave it out: in this mode a folded file counts microseconds",
				  "-F is only for CPU time");
	if (report->basis != BASIS_AUTO && !has_base(report))
		return error__set(error, "add --base, --base-since or --base-until",
				  "--compare has nothing to compare with");
	if (report->source_directories->len && !request->session.embeds_source)
		return error__set(error, "add --embed-source, or drop it", "--source-dir does nothing by itself");
	if (request->session.embeds_source && (request->session.no_lines || has_base(report)))
		return error__set(error, "drop one of the two", "--embed-source needs the lines that %s merges",
				  has_base(report) ? "a comparison" : "--no-lines");
	if (!report->main.paths->len)
		return error__set(error, "name a profile, or the agent's directory; `krait report --help` has examples",
				  "nothing to report on");
	return prepare_input(request, false, now, error) && prepare_input(request, true, now, error) &&
	       (!shares_paths || report_input__divide(&report->main_input, &report->base_input, error)) &&
	       report_input__check_range(&report->main_input, error) &&
	       report_input__check_range(&report->base_input, error);
}

static int run(const struct request *request, GError **error)
{
	const struct report_request *report = &request->report;
	struct report_input main_input = report->main_input, base_input = report->base_input;
	auto_free(destinations) *destinations = NULL;
	auto_free(report_sources) *sources = NULL;

	output__ignore_signals();
	destinations = destinations__open(request->outputs, request->format, false, error);
	if (!destinations)
		return (*error)->code == EINVAL ? EXIT_USAGE : EXIT_FAILED;
	destinations->all_frames = request->session.all_frames;
	if (request->session.embeds_source && !(destinations__check_page(destinations, error) &&
						(sources = report_sources__open(report->source_directories, error))))
		return (*error)->code == EINVAL ? EXIT_USAGE : EXIT_FAILED;
	main_input.sources = sources;
	privileges__keep_for(destinations->have_files ? NEED_OUTPUT_FILES : 0);
	return report__write(destinations, &main_input, has_base(report) ? &base_input : NULL, report->basis, error);
}

const struct command report_command = {
	.name = "report",
	.id = FOR_REPORT,
	.summary = "merge, filter, convert and compare saved profiles",
	.synopsis = "[OPTION]... PATH...",
	.description = "Merges, filters, converts and compares saved profiles. A PATH is a pprof or folded file, from "
		       "krait or\n"
		       "another tool, or a directory of them such as the agent's; - is stdin. Needs no privileges.\n",
	.examples = "  krait report /var/lib/krait --since 03:10 --until 03:15     what ran then, as a flame graph\n"
		    "  krait report /var/lib/krait --since 1h --base-since 25h --base-until 24h\n"
		    "                                                              what got slower since yesterday\n"
		    "  krait report new.pb.gz --base old.pb.gz -o - -f text        the largest changes\n"
		    "  krait report app.folded -F 100 -o app.pb.gz                 from one format to another\n",
	.prepare = prepare,
	.run = run,
};
