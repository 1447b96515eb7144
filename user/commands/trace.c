/* SPDX-License-Identifier: MIT */
#include "commands/commands.h"

/* Tracing takes no samples. It needs timer ticks only to find the processes whose interpreter is a shared library. */
#define DISCOVERY_RATE_HZ 199

static bool prepare(struct request *request, G_GNUC_UNUSED GError **error)
{
	request->session.rate_hz = DISCOVERY_RATE_HZ;
	request->session.no_native = true;
	request->session.mode = &calls_collector;
	return true;
}

const struct command trace_command = {
	.name = "trace",
	.id = FOR_TRACE,
	.summary = "count and time every call of a Cython function",
	.synopsis = "[OPTION]... [TARGET]",
	.description =
		"Counts and times every call of a Cython function. It needs Python 3.13 or later, and a module that\n"
		"Cython 3.1 or later built with profile=True.\n"
		"\n"
		"Cython reports its calls only while the monitoring events are on. krait turns them on in a COMMAND,\n"
		"which slows its Python code. In other targets it only listens, unless --arm is given.\n",
	.examples = "  sudo krait trace -- venv/bin/python job.py          a program from start to end\n"
		    "  sudo krait trace -p 1234 --arm -d 10 --sort self    ten seconds of a running service\n"
		    "  sudo krait trace --match 'Book.*' --hist -- ./job   the latencies of one class's methods\n"
		    "  sudo krait trace -o calls.trace.json -- ./job       a timeline for Perfetto\n",
	.prepare = prepare,
	.run = record__run,
};
