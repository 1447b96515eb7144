/* SPDX-License-Identifier: MIT */
#include "cmd/commands.h"
#include "cmd/destinations.h"
#include "cmd/session_options.h"
#include "format/output.h"
#include "recording/summary.h"
#include "util/message.h"

#define DEFAULT_RATE_HZ 99

static const char usage[] =
	"usage: krait record [OPTION]... [TARGET]\n"
	"\n"
	"Samples what Python processes spend CPU on, and writes a profile.\n"
	"\n" TARGET_USAGE "\n"
	"Options:\n"
	"  -d, --duration TIME    10, 1.5s, 500ms, 2m (default: until Ctrl-C or the target's exit)\n"
	"  -F, --frequency HZ     samples per second and CPU (default: 99)\n"
	"  -o, --output FILE      repeatable; - is stdout (default: krait-DATE-TIME.html)\n"
	"  -f, --format FORMAT    overrides the file's ending (default for stdout: folded)\n"
	"  --by KEY,...           extra root frames: pid, thread, container\n"
	"  --no-lines             merge the lines of each function\n"
	"  --no-native            Python frames only: no Cython, native or kernel frames\n"
	"  --all-frames           keep the interpreter's and Cython's own plumbing\n"
	"  --mode cpu             what to measure: time on a CPU\n"
	"  --stats FILE           write every counter, as JSON\n"
	"  --allow-unsafe-kernel  run on a kernel version that is known to freeze\n"
	"\n"
	"Formats:\n";

static const char examples[] =
	"\n"
	"Examples:\n"
	"  sudo krait record -d 10                       the whole host, as a flame graph\n"
	"  sudo krait record -p 1234 -d 30s -o app.pb.gz one service and its workers, for pprof\n"
	"  sudo krait record -F 999 -- python3 job.py    a program from start to end\n"
	"  sudo krait record -d 5 -o - -f text | head    the top functions\n";

enum {
	OPTION_STATS = FIRST_OWN_OPTION,
};

static const struct option long_options[] = {
	SESSION_LONG_OPTIONS,
	SAMPLING_LONG_OPTIONS,
	{"output", required_argument, NULL, 'o'},
	{"format", required_argument, NULL, 'f'},
	{"stats", required_argument, NULL, OPTION_STATS},
	{"help", no_argument, NULL, 'h'},
	{0},
};

struct request {
	struct session_request session;
	GPtrArray *paths;
	const char *format;
	const char *stats;
	bool help;
};

static int apply(void *context, int option, const char *value)
{
	struct request *request = context;

	switch (option) {
	case 'o':
		g_ptr_array_add(request->paths, (char *)value);
		return 0;
	case 'f':
		request->format = value;
		return 0;
	case OPTION_STATS:
		request->stats = value;
		return *value ? 0 : fail("name a file, or - for stdout", "--stats was given an empty name");
	case 'h':
		request->help = true;
		return 0;
	default:
		return session_request__apply(&request->session, option, value);
	}
}

static int write_results(const struct session *session, struct destinations *destinations, struct output *stats)
{
	bool failed = stats && output__write(stats, summary__write_stats, session);

	if (!session->profile->total) {
		summary__explain_empty(session);
		return EXIT_FAILED;
	}
	summary__print(session);
	return destinations__write(destinations, session->profile) || failed ? EXIT_FAILED : EXIT_OK;
}

static int run(const struct request *request)
{
	struct session_options options = request->session.options;
	struct session *session = NULL;
	struct target *target = NULL;
	struct output *stats = NULL;
	int status, command_status;
	struct destinations *destinations = destinations__open(request->paths, request->format, &status);

	if (!destinations)
		return status;
	status = EXIT_FAILED;
	if (request->stats && !(stats = output__open(request->stats)))
		goto out;
	if (stats && destinations__refuse_clash(destinations, stats)) {
		status = EXIT_WRONG_CALL;
		goto out;
	}
	target = target__open(&request->session.target,
			      destinations__use_stdout(destinations) || (stats && output__is_stdout(stats)));
	options.keep_timeline = destinations__need_timeline(destinations);
	if (!target || !(session = session__open(target, &options)))
		goto out;
	message("sampling %s at %u Hz; Ctrl-C stops and writes the profile", target__description(target),
		options.rate_hz);
	if (session__run(session, request->session.duration_ns))
		goto out;
	status = write_results(session, destinations, stats);
	command_status = session__finish_target(session);
	if (command_status)
		status = command_status;
out:
	session__free(session);
	target__close(target);
	output__free(stats);
	destinations__free(destinations);
	return status;
}

int cmd_record(int argc, char **argv)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autoptr(GPtrArray) paths = g_ptr_array_new();
	struct request request = {
		.session = {.target.pids = pids, .options = {.rate_hz = DEFAULT_RATE_HZ, .show_progress = true}},
		.paths = paths,
	};

	if (session_request__parse(&request.session, argc, argv, SESSION_SHORT_OPTIONS SAMPLING_SHORT_OPTIONS "o:f:h",
				   long_options, apply, &request))
		return EXIT_WRONG_CALL;
	if (!request.help)
		return run(&request);
	fputs(usage, stdout);
	destinations__print_formats();
	fputs(examples, stdout);
	return EXIT_OK;
}
