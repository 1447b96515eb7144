/* SPDX-License-Identifier: MIT */
#include <string.h>

#include "commands/commands.h"
#include "commands/session_options.h"
#include "output/destinations.h"
#include "top/plain.h"
#include "top/screen.h"
#include "util/clock.h"
#include "util/message.h"

#define MIN_INTERVAL_NS (100 * NS_PER_MS)
#define RECENT_NS (5 * NS_PER_SECOND)

static const char usage[] =
	"usage: krait top [OPTION]... [TARGET]\n"
	"\n"
	"Shows live which services, processes and functions use the CPU and the GIL. Press ? for the keys.\n"
	"Without a terminal it prints a report for each interval, and one of the whole run at the end.\n"
	"\n" TARGET_USAGE "\n"
	"Options:\n"
	"  -d, --duration TIME    10, 1.5s, 500ms, 2m (default: until q or Ctrl-C)\n"
	"  -F, --frequency HZ     samples per second and CPU (default: 99)\n"
	"  -i, --interval TIME    between updates (default: 1s)\n"
	"  --mode MODE            cpu (default), off-cpu or wall\n"
	"  --gil                  only samples that hold the GIL\n"
	"  --by thread            list threads too\n"
	"  --sort KEY             self (default), total, gil or name\n"
	"  --native               list native and kernel functions from the start\n"
	"  --lines                list lines instead of functions from the start\n"
	"  --plain                print reports on a terminal too\n"
	"  --no-lines, --no-native, --all-frames, --max-dwarf, --allow-unsafe-kernel: as for `krait record`\n"
	"\n"
	"Examples:\n"
	"  sudo krait top                          the whole host\n"
	"  sudo krait top -p 1234 --mode wall      where one service runs and waits\n"
	"  sudo krait top -i 10 -d 1h > top.log    a report every ten seconds\n";

enum {
	OPTION_SORT = FIRST_OWN_OPTION,
	OPTION_NATIVE,
	OPTION_LINES,
	OPTION_PLAIN,
};

static const struct option long_options[] = {
	SESSION_LONG_OPTIONS,
	SAMPLING_LONG_OPTIONS,
	{"interval", required_argument, NULL, 'i'},
	{"sort", required_argument, NULL, OPTION_SORT},
	{"native", no_argument, NULL, OPTION_NATIVE},
	{"lines", no_argument, NULL, OPTION_LINES},
	{"plain", no_argument, NULL, OPTION_PLAIN},
	{"help", no_argument, NULL, 'h'},
	{0},
};

struct top_request {
	struct session_request session;
	struct function_query query;
	uint64_t interval_ns;
	bool is_plain;
	bool help;
};

static int parse_order(const char *text, enum function_order *order)
{
	for (*order = 0; *order < FUNCTION_ORDER_COUNT; ++*order) {
		if (strcmp(text, function_order__name(*order)) == 0)
			return 0;
	}
	return fail("use self, total, gil or name", "cannot sort by '%s'", text);
}

static int apply(void *context, int option, const char *value)
{
	struct top_request *request = context;

	switch (option) {
	case 'i':
		if (options__parse_duration("--interval", value, &request->interval_ns))
			return -1;
		return request->interval_ns < MIN_INTERVAL_NS
			       ? fail("use 100ms or more", "--interval %s is too short", value)
			       : 0;
	case OPTION_SORT:
		return parse_order(value, &request->query.order);
	case OPTION_NATIVE:
		request->query.with_native = true;
		return 0;
	case OPTION_LINES:
		request->query.by_line = true;
		return 0;
	case OPTION_PLAIN:
		request->is_plain = true;
		return 0;
	case 'h':
		request->help = true;
		return 0;
	default:
		return session_request__apply(&request->session, option, value);
	}
}

static int check(const struct top_request *request)
{
	const struct recorder_options *recorder = &request->session.options.recorder;

	if (request->query.with_native && recorder->no_native)
		return fail("give only one of them", "--native and --no-native exclude each other");
	if (request->query.by_line && recorder->no_lines)
		return fail("give only one of them", "--lines and --no-lines exclude each other");
	return 0;
}

static void save(const struct profile *profile)
{
	g_autoptr(GPtrArray) no_paths = g_ptr_array_new();
	int status;
	struct destinations *destinations = destinations__open(no_paths, NULL, &status);

	if (destinations)
		destinations__write(destinations, profile);
	destinations__free(destinations);
}

static int show(const struct top_request *request, struct session *session, struct terminal *terminal,
		struct transcript *output)
{
	uint64_t duration_ns = request->session.duration_ns;
	struct screen_options screen = {request->query, output, .stays_after_end = !duration_ns, .save = save};
	struct feed *feed = feed__start(
		session, &(struct feed_options){request->interval_ns, duration_ns, terminal ? RECENT_NS : 0});
	struct status status = {0};
	int result;

	if (!feed)
		return -1;
	result = terminal ? screen__run(terminal, feed, &screen) : plain__run(feed, &request->query);
	/* Nobody chose that moment to leave, so the figures stay in the terminal. */
	feed__take_news(feed, &status);
	if (!result && terminal && duration_ns && status.has_ended && !feed__is_interrupted(feed))
		result = plain__sum_up(feed, &request->query);
	feed__free(feed);
	return result;
}

static int run(const struct top_request *request)
{
	const struct target_spec *spec = &request->session.target;
	struct terminal *terminal = request->is_plain ? NULL : terminal__find();
	struct session_options options = request->session.options;
	struct transcript *output = NULL;
	struct session *session = NULL;
	struct target *target = NULL;
	int status = EXIT_FAILED, command_status;

	if (terminal && spec->command && !(output = transcript__new()))
		goto out;
	target = output ? screen__open_target(spec, output) : target__open(spec, true);
	if (terminal)
		terminal__block_signals();
	/* The screen has a key that saves a profile. */
	options.writes_files = terminal;
	if (!target || !(session = session__open(target, &options)) || target__release(target))
		goto out;
	if (output)
		transcript__listen(output);
	status = show(request, session, terminal, output) ? EXIT_FAILED : EXIT_OK;
	command_status = session__finish_target(session);
	if (command_status)
		status = command_status;
out:
	terminal__free(terminal);
	transcript__close(output);
	session__free(session);
	target__close(target);
	return status;
}

int cmd_top(int argc, char **argv)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autoptr(GArray) no_more_labels = g_array_new(FALSE, FALSE, sizeof(struct label));
	struct top_request request = {
		.session = {.target.pids = pids,
			    .options = {.rate_hz = DEFAULT_RATE_HZ, .recorder.labels = no_more_labels}},
		.interval_ns = NS_PER_SECOND,
	};

	if (session_request__parse(&request.session, argc, argv, SESSION_SHORT_OPTIONS SAMPLING_SHORT_OPTIONS "i:h",
				   long_options, apply, &request) ||
	    check(&request))
		return EXIT_WRONG_CALL;
	if (!request.help)
		return run(&request);
	fputs(usage, stdout);
	return EXIT_OK;
}
