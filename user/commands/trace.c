/* SPDX-License-Identifier: MIT */
#include <stdio.h>
#include <string.h>

#include "commands/commands.h"
#include "commands/one_run.h"
#include "util/message.h"

/* Ticks take no samples here. They find the processes whose interpreter is a library. */
#define DISCOVERY_RATE_HZ 199

static const char usage[] =
	"usage: krait trace [OPTION]... [TARGET]\n"
	"\n"
	"Counts and times every call of a Cython function. It needs Python 3.13 or later, and a module that\n"
	"Cython 3.1 or later built with profile=True.\n"
	"\n" TARGET_USAGE "\n"
	"Cython reports its calls only while the monitoring events are on. krait turns them on in a COMMAND,\n"
	"which slows its Python code. In other targets it only listens, unless --arm is given.\n"
	"\n"
	"Options:\n"
	"  -d, --duration TIME    10, 1.5s, 500ms, 2m (default: until Ctrl-C or the target's exit)\n"
	"  --arm                  turn the events on in a running Python 3.14 or later, and off at the end\n"
	"  -o, --output FILE      repeatable; - is stdout (default: the table, to stdout)\n"
	"  -f, --format FORMAT    overrides the file's ending\n"
	"  --sort KEY             total (default), self, calls, p50, p99, exceptions or name\n"
	"  --match GLOB           only functions with such a name or file; repeatable\n"
	"  --hist                 a histogram of each function's latency\n"
	"  --by KEY,...           extra root frames: pid, thread, container\n"
	"  --no-lines             merge the lines of each caller\n"
	"  --stats FILE           write every counter, as JSON\n"
	"  --allow-unsafe-kernel  run on a kernel version that is known to freeze\n"
	"\n"
	"Formats:\n"
	"  text, json             .txt, .json: the table\n"
	"  html, folded, pprof    .html, .folded, .pb.gz: stacks with their self time, Python frames in place\n"
	"  trace, speedscope      .trace.json, .speedscope.json: each call on a timeline\n"
	"\n"
	"Examples:\n"
	"  sudo krait trace -- venv/bin/python job.py          a program from start to end\n"
	"  sudo krait trace -p 1234 --arm -d 10 --sort self    ten seconds of a running service\n"
	"  sudo krait trace --match 'Book.*' --hist -- ./job   the latencies of one class's methods\n"
	"  sudo krait trace -o calls.trace.json -- ./job       a timeline for Perfetto\n";

enum {
	OPTION_SORT = FIRST_OPTION_AFTER_RUN,
	OPTION_MATCH,
	OPTION_HIST,
};

static const struct option long_options[] = {
	RUN_LONG_OPTIONS,
	{"by", required_argument, NULL, OPTION_BY},
	{"sort", required_argument, NULL, OPTION_SORT},
	{"match", required_argument, NULL, OPTION_MATCH},
	{"hist", no_argument, NULL, OPTION_HIST},
	{0},
};

static int parse_order(const char *text, enum call_order *order)
{
	static const char *const names[] = {
#define X(value, name) [value] = (name),
		CALL_ORDERS(X)
#undef X
	};

	for (*order = 0; *order < G_N_ELEMENTS(names); (*order)++) {
		if (strcmp(text, names[*order]) == 0)
			return 0;
	}
#define X(value, name) " " name
	return fail("give one of:" CALL_ORDERS(X), "cannot --sort by '%s'", text);
#undef X
}

static int apply(void *context, int option, const char *value)
{
	struct one_run *run = context;
	struct call_view *view = &run->session.options.recorder.view;

	switch (option) {
	case OPTION_SORT:
		return parse_order(value, &view->order);
	case OPTION_MATCH:
		g_ptr_array_add(view->globs, (char *)value);
		return *value ? 0 : fail("give a glob such as 'Book.*'", "--match was given an empty one");
	case OPTION_HIST:
		view->show_histograms = true;
		return 0;
	default:
		return one_run__apply(run, option, value);
	}
}

int cmd_trace(int argc, char **argv)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autoptr(GPtrArray) paths = g_ptr_array_new();
	g_autoptr(GPtrArray) globs = g_ptr_array_new();
	struct one_run run = {.session.target.pids = pids, .paths = paths};

	run.session.options = (struct session_options){
		.rate_hz = DISCOVERY_RATE_HZ,
		.show_progress = true,
		.recorder = {.no_native = true, .tracing = TRACING_CALLS, .view.globs = globs},
	};
	if (session_request__parse(&run.session, argc, argv, RUN_SHORT_OPTIONS, long_options, apply, &run))
		return EXIT_WRONG_CALL;
	if (!run.help)
		return one_run__run(&run);
	fputs(usage, stdout);
	return EXIT_OK;
}
