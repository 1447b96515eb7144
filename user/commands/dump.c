/* SPDX-License-Identifier: MIT */
#include "session/dump.h"
#include "commands/commands.h"
#include "commands/session_options.h"
#include "format/threads.h"
#include "output/output.h"
#include "util/clock.h"
#include "util/message.h"

/* Ticks catch the threads that are running. */
#define RATE_HZ 999

/* A command has nothing to show at first. */
#define COMMAND_DELAY_NS NS_PER_SECOND

static const char usage[] =
	"usage: krait dump [OPTION]... [TARGET]\n"
	"\n"
	"Prints every thread's stack, innermost frame first, with its name, its state and whether it holds the GIL.\n"
	"It stops nothing, and answers for a deadlocked or stopped process too.\n"
	"\n" TARGET_USAGE "\n"
	"Options:\n"
	"  --json                 for programs\n"
	"  -o, --output FILE      in place of stdout\n"
	"  -d, --duration TIME    wait this long first (default: not at all, or a second for a COMMAND, which then "
	"ends)\n"
	"  --no-native            Python frames only\n"
	"  --all-frames           keep the interpreter's and Cython's own plumbing\n"
	"  --no-lines             leave out the lines\n"
	"  --allow-unsafe-kernel  run on a kernel version that is known to freeze\n"
	"\n"
	"Examples:\n"
	"  sudo krait dump -p 1234 --no-native     where a service and its workers are stuck\n"
	"  sudo krait dump --json > stacks.json    every Python thread on the host\n";

enum {
	OPTION_JSON = FIRST_OWN_OPTION,
};

static const struct option long_options[] = {
	SESSION_LONG_OPTIONS,
	{"no-native", no_argument, NULL, OPTION_NO_NATIVE},
	{"all-frames", no_argument, NULL, OPTION_ALL_FRAMES},
	{"json", no_argument, NULL, OPTION_JSON},
	{"output", required_argument, NULL, 'o'},
	{"help", no_argument, NULL, 'h'},
	{0},
};

struct request {
	struct session_request session;
	const char *path;
	bool json;
	bool help;
};

static int apply(void *context, int option, const char *value)
{
	struct request *request = context;

	switch (option) {
	case OPTION_JSON:
		request->json = true;
		return 0;
	case 'o':
		request->path = value;
		return *value ? 0 : fail("name a file, or - for stdout", "-o was given an empty name");
	case 'h':
		request->help = true;
		return 0;
	default:
		return session_request__apply(&request->session, option, value);
	}
}

static int run(const struct request *request)
{
	uint64_t delay_ns = request->session.duration_ns ?: request->session.target.command ? COMMAND_DELAY_NS : 0;
	struct output *output = output__open(request->path);
	struct target *target = output ? target__open(&request->session.target, output__is_stdout(output)) : NULL;
	struct session_options options = request->session.options;
	struct session *session;
	int status = EXIT_FAILED;

	options.writes_files = output && output__is_file(output);
	session = target ? session__open(target, &options) : NULL;
	if (session && !dump__take_stacks(session, delay_ns)) {
		if (!session->profile->total)
			fail("`krait ps` lists the Python processes, and says which are not supported",
			     "no threads: no Python process that krait can read is running");
		else if (!output__write(output, request->json ? threads__write_json : threads__write_text,
					session->profile))
			status = EXIT_OK;
		status = session__finish_target(session) ?: status;
	}
	session__free(session);
	target__close(target);
	output__free(output);
	return status;
}

int cmd_dump(int argc, char **argv)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(struct label));
	struct request request = {.session.target.pids = pids, .path = "-"};

	request.session.options = (struct session_options){
		.rate_hz = RATE_HZ, .recorder = {.mode = MODE_WALL, .is_dump = true, .labels = labels}};
	if (session_request__parse(&request.session, argc, argv, SESSION_SHORT_OPTIONS "o:h", long_options, apply,
				   &request))
		return EXIT_WRONG_CALL;
	if (!request.help)
		return run(&request);
	fputs(usage, stdout);
	return EXIT_OK;
}
