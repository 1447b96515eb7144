/* SPDX-License-Identifier: MIT */
#include <string.h>

#include "cmd/commands.h"
#include "cmd/destinations.h"
#include "cmd/options.h"
#include "format/output.h"
#include "recording/summary.h"
#include "util/message.h"

#define DEFAULT_RATE_HZ 99

static const char usage[] =
	"usage: krait record [OPTION]... [TARGET]\n"
	"\n"
	"Samples what Python processes spend CPU on, and writes a profile.\n"
	"\n"
	"TARGET is one of:\n"
	"  (nothing)              every Python process in this pid namespace, present and future\n"
	"  -p, --pid PID          a process and its descendants; repeatable\n"
	"  --cgroup PATH          a v2 cgroup and its subtree\n"
	"  -- COMMAND...          run it, as the user who called sudo, with its descendants\n"
	"\n"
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
	OPTION_CGROUP = 256,
	OPTION_BY,
	OPTION_NO_LINES,
	OPTION_NO_NATIVE,
	OPTION_ALL_FRAMES,
	OPTION_MODE,
	OPTION_STATS,
	OPTION_ALLOW_UNSAFE_KERNEL,
};

static const struct option long_options[] = {
	{"pid", required_argument, NULL, 'p'},
	{"cgroup", required_argument, NULL, OPTION_CGROUP},
	{"duration", required_argument, NULL, 'd'},
	{"frequency", required_argument, NULL, 'F'},
	{"output", required_argument, NULL, 'o'},
	{"format", required_argument, NULL, 'f'},
	{"by", required_argument, NULL, OPTION_BY},
	{"no-lines", no_argument, NULL, OPTION_NO_LINES},
	{"no-native", no_argument, NULL, OPTION_NO_NATIVE},
	{"all-frames", no_argument, NULL, OPTION_ALL_FRAMES},
	{"mode", required_argument, NULL, OPTION_MODE},
	{"stats", required_argument, NULL, OPTION_STATS},
	{"allow-unsafe-kernel", no_argument, NULL, OPTION_ALLOW_UNSAFE_KERNEL},
	{"help", no_argument, NULL, 'h'},
	{0},
};

struct request {
	struct target_spec target;
	struct session_options session;
	GPtrArray *paths;
	const char *format;
	const char *stats;
	bool help;
};

static int apply(struct request *request, int option, char *value)
{
	switch (option) {
	case 'p':
		return options__parse_pids(value, request->target.pids);
	case OPTION_CGROUP:
		if (request->target.cgroup || !*value)
			return fail("name one cgroup; its subtree is included", "--cgroup needs exactly one path");
		request->target.cgroup = value;
		return 0;
	case 'd':
		return options__parse_duration("-d", value, &request->session.duration_ns);
	case 'F':
		return options__parse_rate(value, &request->session.rate_hz);
	case 'o':
		g_ptr_array_add(request->paths, value);
		return 0;
	case 'f':
		request->format = value;
		return 0;
	case OPTION_BY:
		return options__parse_grouping(value, &request->session.recorder.grouping);
	case OPTION_NO_LINES:
		request->session.recorder.no_lines = true;
		return 0;
	case OPTION_NO_NATIVE:
		request->session.recorder.no_native = true;
		return 0;
	case OPTION_ALL_FRAMES:
		request->session.recorder.all_frames = true;
		return 0;
	case OPTION_MODE:
		return strcmp(value, "cpu") == 0 ? 0 : fail("use --mode cpu", "this krait has no mode '%s'", value);
	case OPTION_STATS:
		request->stats = value;
		return *value ? 0 : fail("name a file, or - for stdout", "--stats was given an empty name");
	case OPTION_ALLOW_UNSAFE_KERNEL:
		request->session.allow_unsafe_kernel = true;
		return 0;
	case 'h':
		request->help = true;
		return 0;
	default:
		return -1;
	}
}

static int parse(struct request *request, int argc, char **argv)
{
	struct target_spec *target = &request->target;
	int option, after_options = optind;

	while ((option = options__next(argc, argv, "p:d:F:o:f:h", long_options)) != -1) {
		if (apply(request, option, optarg))
			return -1;
		after_options = optind;
	}
	/* getopt has stepped over a "--" if it moved on without finding an option. */
	if (optind > after_options && optind == argc)
		return fail("as in: krait record -- python3 app.py", "no command follows --");
	if (optind > after_options)
		target->command = &argv[optind];
	else if (optind < argc)
		return fail("put -- before a command, and -p before a pid", "unexpected argument '%s'", argv[optind]);
	if (request->session.recorder.no_native && request->session.recorder.all_frames)
		return fail("give only one of them", "--no-native and --all-frames exclude each other");
	if (!!target->pids->len + !!target->cgroup + !!target->command > 1)
		return fail("give only one kind of target", "-p, --cgroup and a command exclude each other");
	return 0;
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
	target = target__open(&request->target,
			      destinations__use_stdout(destinations) || (stats && output__is_stdout(stats)));
	if (!target || !(session = session__run(target, &request->session)))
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
	struct request request = {.target.pids = pids, .session.rate_hz = DEFAULT_RATE_HZ, .paths = paths};

	if (parse(&request, argc, argv))
		return EXIT_WRONG_CALL;
	if (!request.help)
		return run(&request);
	fputs(usage, stdout);
	destinations__print_formats();
	fputs(examples, stdout);
	return EXIT_OK;
}
