/* SPDX-License-Identifier: MIT */
#include <string.h>

#include "commands/commands.h"
#include "commands/options.h"
#include "commands/when.h"
#include "os/privileges.h"
#include "output/destinations.h"
#include "report/report.h"
#include "session/session.h"
#include "util/clock.h"
#include "util/message.h"
#include "util/text.h"

/* At which a count is a microsecond. */
#define MAX_FOLDED_RATE_HZ 1000000

static const char usage[] =
	"usage: krait report [OPTION]... PATH...\n"
	"\n"
	"Merges, filters, converts and compares saved profiles. A PATH is a pprof or folded file, from krait or\n"
	"another tool, or a directory of them such as the agent's; - is stdin. Needs no privileges.\n"
	"\n"
	"Options:\n"
	"  --since TIME           profiles that start then or later: 2h (ago), 03:10, '2026-12-25 03:10'\n"
	"  --until TIME           profiles that start before then\n"
	"  --service NAME         one service only\n"
	"  --label KEY=VALUE      samples with this label only; repeatable\n"
	"  --match REGEX          stacks with a frame that matches only\n"
	"  --mode MODE            profiles of cpu, off-cpu or wall time only; also what folded files are taken for\n"
	"  --no-lines             merge the lines of each function\n"
	"  --base PATH            compare with this earlier profile; repeatable\n"
	"  --base-since TIME      the base's range of time: in --base, or else in the same PATHs\n"
	"  --base-until TIME\n"
	"  --compare BASIS        totals (default for whole runs), rates (default for spans of time) or shares\n"
	"  -F, --frequency HZ     the rate of files that do not give one, as folded files do not\n"
	"  -o, --output FILE      repeatable; - is stdout (default: krait-DATE-TIME.html)\n"
	"  -f, --format FORMAT    overrides the file's ending (default for stdout: folded)\n"
	"\n"
	"Formats:\n";

static const char examples[] =
	"\n"
	"Examples:\n"
	"  krait report /var/lib/krait --since 03:10 --until 03:15     what ran then, as a flame graph\n"
	"  krait report /var/lib/krait --since 1h --base-since 25h --base-until 24h\n"
	"                                                              what got slower since yesterday\n"
	"  krait report new.pb.gz --base old.pb.gz -o - -f text        the largest changes\n"
	"  krait report app.folded -F 100 -o app.pb.gz                 from one format to another\n";

enum {
	OPTION_SINCE = 256,
	OPTION_UNTIL,
	OPTION_BASE_SINCE,
	OPTION_BASE_UNTIL,
	OPTION_BASE,
	OPTION_COMPARE,
	OPTION_SERVICE,
	OPTION_LABEL,
	OPTION_MATCH,
	OPTION_MODE,
	OPTION_NO_LINES,
};

static const struct option long_options[] = {
	{"since", required_argument, NULL, OPTION_SINCE},
	{"until", required_argument, NULL, OPTION_UNTIL},
	{"base", required_argument, NULL, OPTION_BASE},
	{"base-since", required_argument, NULL, OPTION_BASE_SINCE},
	{"base-until", required_argument, NULL, OPTION_BASE_UNTIL},
	{"compare", required_argument, NULL, OPTION_COMPARE},
	{"service", required_argument, NULL, OPTION_SERVICE},
	{"label", required_argument, NULL, OPTION_LABEL},
	{"match", required_argument, NULL, OPTION_MATCH},
	{"mode", required_argument, NULL, OPTION_MODE},
	{"no-lines", no_argument, NULL, OPTION_NO_LINES},
	{"frequency", required_argument, NULL, 'F'},
	{"output", required_argument, NULL, 'o'},
	{"format", required_argument, NULL, 'f'},
	{"help", no_argument, NULL, 'h'},
	{0},
};

struct side_request {
	GPtrArray *paths;
	const char *since;
	const char *until;
};

struct request {
	struct side_request now;
	struct side_request base;
	enum basis basis;
	char *service;
	GPtrArray *labels;
	GRegex *match;
	bool has_mode;
	enum measure measure;
	bool no_lines;
	uint64_t default_period_ns;
	GPtrArray *outputs;
	const char *format;
	bool help;
};

static int refuse_twice(const char *option)
{
	return fail("give it once; a regular expression takes alternatives, as in 'a|b'", "%s was given twice", option);
}

static int parse_match(struct request *request, const char *value)
{
	g_autoptr(GError) error = NULL;

	if (request->match)
		return refuse_twice("--match");
	if (!g_utf8_validate(value, -1, NULL))
		return fail(NULL, "--match '%s' is not UTF-8", value);
	request->match = g_regex_new(value, G_REGEX_OPTIMIZE, 0, &error);
	return request->match ? 0 : fail("put a backslash before any of ( ) [ ] * + ?", "--match: %s", error->message);
}

static int parse_rate(struct request *request, const char *value)
{
	guint64 hz;

	if (!g_ascii_string_to_unsigned(value, 10, 1, MAX_FOLDED_RATE_HZ, &hz, NULL))
		return fail("give a whole number of samples per second, or 1000000 if the counts are microseconds",
			    "-F '%s' is not a rate", value);
	request->default_period_ns = NS_PER_SECOND / hz;
	return 0;
}

static int parse_mode(struct request *request, const char *value)
{
	enum mode mode;

	if (options__parse_mode(value, &mode))
		return -1;
	request->has_mode = true;
	request->measure = session__measure_of(mode);
	return 0;
}

static int parse_basis(struct request *request, const char *value)
{
	static const char *const names[] = {
		[BASIS_TOTALS] = "totals", [BASIS_RATES] = "rates", [BASIS_SHARES] = "shares"};

	for (request->basis = BASIS_TOTALS; request->basis < G_N_ELEMENTS(names); request->basis++) {
		if (strcmp(value, names[request->basis]) == 0)
			return 0;
	}
	return fail("give totals, rates or shares", "cannot --compare '%s'", value);
}

static bool has_base(const struct request *request)
{
	return request->base.paths->len || request->base.since || request->base.until;
}

static int apply(struct request *request, int option, char *value)
{
	switch (option) {
	case OPTION_SINCE:
		request->now.since = value;
		return 0;
	case OPTION_UNTIL:
		request->now.until = value;
		return 0;
	case OPTION_BASE_SINCE:
		request->base.since = value;
		return 0;
	case OPTION_BASE_UNTIL:
		request->base.until = value;
		return 0;
	case OPTION_BASE:
		g_ptr_array_add(request->base.paths, value);
		return 0;
	case OPTION_COMPARE:
		return parse_basis(request, value);
	case OPTION_SERVICE:
		if (request->service)
			return fail("name one service, or none for all", "--service was given twice");
		request->service = text__from_string(value);
		return 0;
	case OPTION_LABEL:
		g_ptr_array_add(request->labels, text__from_string(value));
		return strchr(value, '=') ? 0 : fail("give one such as host=web-1", "--label '%s' has no value", value);
	case OPTION_MATCH:
		return parse_match(request, value);
	case OPTION_MODE:
		return parse_mode(request, value);
	case OPTION_NO_LINES:
		request->no_lines = true;
		return 0;
	case 'F':
		return parse_rate(request, value);
	case 'o':
		g_ptr_array_add(request->outputs, value);
		return 0;
	case 'f':
		request->format = value;
		return 0;
	case 'h':
		request->help = true;
		return 0;
	default:
		return -1;
	}
}

/* Paths and options may come in any order, up to a "--". */
static int parse(struct request *request, int argc, char **argv)
{
	while (optind < argc && strcmp(argv[optind], "--") != 0) {
		int option = options__next(argc, argv, "F:o:f:h", long_options);

		if (option < 0)
			g_ptr_array_add(request->now.paths, argv[optind++]);
		else if (apply(request, option, optarg))
			return -1;
	}
	for (int i = optind + 1; i < argc; i++)
		g_ptr_array_add(request->now.paths, argv[i]);
	if (request->measure != MEASURE_CPU && request->default_period_ns)
		return fail("leave it out: in this mode a folded file counts microseconds", "-F is only for CPU time");
	if (request->basis != BASIS_AUTO && !has_base(request))
		return fail("add --base, --base-since or --base-until", "--compare has nothing to compare with");
	if (!request->now.paths->len && !request->help)
		return fail("name a profile, or the agent's directory; `krait report --help` has examples",
			    "nothing to report on");
	return 0;
}

static int prepare(struct report_side *side, const struct request *request, const struct side_request *own,
		   GDateTime *now)
{
	struct archive_query *query = &side->query;

	side->is_base = own == &request->base;
	side->paths = (const char *const *)(own->paths->len ? own->paths : request->now.paths)->pdata;
	*query = (struct archive_query){
		.selection = {.service = request->service,
			      .labels = (const char *const *)request->labels->pdata,
			      .match = request->match,
			      .drop_lines = request->no_lines,
			      .drop_labels = true},
		.only_measure = request->has_mode ? &request->measure : NULL,
		.default_period_ns = request->measure == MEASURE_CPU ? request->default_period_ns : NS_PER_US,
	};
	if (own->since)
		query->since_ns = when__parse(side->is_base ? "--base-since" : "--since", own->since, now, 0);
	if (own->since && !query->since_ns)
		return -1;
	if (own->until)
		query->until_ns =
			when__parse(side->is_base ? "--base-until" : "--until", own->until, now, query->since_ns);
	return own->until && !query->until_ns ? -1 : 0;
}

static int run(const struct request *request)
{
	g_autoptr(GDateTime) time = g_date_time_new_now_local();
	struct destinations *destinations;
	struct report_side now, base;
	int status;

	if (prepare(&now, request, &request->now, time) || prepare(&base, request, &request->base, time) ||
	    (has_base(request) && !request->base.paths->len && report_side__divide(&now, &base)) ||
	    report_side__check_range(&now) || report_side__check_range(&base))
		return EXIT_WRONG_CALL;
	output__ignore_signals();
	destinations = destinations__open(request->outputs, request->format, &status);
	if (!destinations)
		return status;
	privileges__keep_for(destinations__have_files(destinations) ? NEED_OUTPUT_FILES : 0);
	if (has_base(request) && destinations__refuse_comparison(destinations))
		status = EXIT_WRONG_CALL;
	else
		status = report__write(destinations, &now, has_base(request) ? &base : NULL, request->basis);
	destinations__free(destinations);
	return status;
}

int cmd_report(int argc, char **argv)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_null_terminated(1, NULL, TRUE);
	g_autoptr(GPtrArray) base_paths = g_ptr_array_new_null_terminated(1, NULL, TRUE);
	g_autoptr(GPtrArray) labels = g_ptr_array_new_null_terminated(1, g_free, TRUE);
	g_autoptr(GPtrArray) outputs = g_ptr_array_new();
	struct request request = {.now.paths = paths, .base.paths = base_paths, .labels = labels, .outputs = outputs};
	int status = parse(&request, argc, argv) ? EXIT_WRONG_CALL : EXIT_OK;

	if (status == EXIT_OK && request.help) {
		fputs(usage, stdout);
		destinations__print_formats();
		fputs(examples, stdout);
	} else if (status == EXIT_OK) {
		status = run(&request);
	}
	g_free(request.service);
	g_clear_pointer(&request.match, g_regex_unref);
	return status;
}
