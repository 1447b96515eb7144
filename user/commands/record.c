/* SPDX-License-Identifier: MIT */
#include "commands/commands.h"
#include "commands/one_run.h"
#include "output/destinations.h"
#include "util/message.h"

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
	"  --max-dwarf SIZE       no inlined frames or C lines from a file with more DWARF than this\n"
	"  --cython-events        take Cython frames from their monitoring events too, as `krait trace` does\n"
	"  --arm                  with that: turn the events on in a running Python 3.14 or later\n"
	"  --mode MODE            cpu (default); off-cpu: time blocked or waiting for a CPU; wall: both\n"
	"  --gil                  only what holds the GIL, and so makes other threads wait\n"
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
	"  sudo krait record -p 1234 --mode wall --by thread   where each thread's time goes, waiting too\n"
	"  sudo krait record -d 5 -o - -f text | head    the top functions\n";

enum {
	OPTION_CYTHON_EVENTS = FIRST_OPTION_AFTER_RUN,
};

static const struct option long_options[] = {
	RUN_LONG_OPTIONS,
	SAMPLING_LONG_OPTIONS,
	{"cython-events", no_argument, NULL, OPTION_CYTHON_EVENTS},
	{0},
};

static int apply(void *context, int option, const char *value)
{
	struct one_run *run = context;

	if (option != OPTION_CYTHON_EVENTS)
		return one_run__apply(run, option, value);
	run->session.options.recorder.tracing = TRACING_STACKS;
	return 0;
}

int cmd_record(int argc, char **argv)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autoptr(GPtrArray) paths = g_ptr_array_new();
	struct one_run run = {
		.session = {.target.pids = pids, .options = {.rate_hz = DEFAULT_RATE_HZ, .show_progress = true}},
		.paths = paths,
	};

	if (session_request__parse(&run.session, argc, argv, RUN_SHORT_OPTIONS SAMPLING_SHORT_OPTIONS, long_options,
				   apply, &run))
		return EXIT_WRONG_CALL;
	if (run.session.options.recorder.arm && !run.session.options.recorder.tracing) {
		fail("add --cython-events, or drop it", "--arm does nothing for plain sampling");
		return EXIT_WRONG_CALL;
	}
	if (!run.help)
		return one_run__run(&run);
	fputs(usage, stdout);
	destinations__print_formats();
	fputs(examples, stdout);
	return EXIT_OK;
}
