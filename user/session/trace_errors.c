/* SPDX-License-Identifier: MIT */
#include "session/trace_errors.h"

#include "util/message.h"

static const struct {
	const char *cause;
	const char *remedy;
} texts[] = {
	[TRACE_ERROR_NO_PROBES] = {"could not be given uprobes", "see `krait doctor`"},
	[TRACE_ERROR_NO_MAILBOX] = {"was not armed: krait could not put its script where the process can read it",
				    "it needs /run, /tmp or /dev/shm to be writable, as the process sees them"},
	[TRACE_ERROR_MAIN_THREAD_GONE] =
		{"can no longer be traced: its main thread has exited, and uprobes are set through that",
		 "trace it from before that, on Linux 6.10 or later"},
	[TRACE_ERROR_NO_TOOL] = {"was not armed: it has no free tool id in sys.monitoring",
				 "stop one of the six debuggers, profilers or coverage tools that it runs"},
	[TRACE_ERROR_HOOK_BYPASSED] =
		{"was not armed: it bypassed krait's sitecustomize, as Python's options -I, -E and -S do",
		 "drop the option, and pass PYTHONPATH on to child processes; or, from 3.14, add --arm"},
	[TRACE_ERROR_HOOK_NOT_REACHED] =
		{"was not armed: it never ran krait's sitecustomize",
		 "a program that embeds Python must let that read PYTHONPATH and import `site`"},
	[TRACE_ERROR_CANNOT_BE_ARMED] = {"was not armed: nothing can arm a running Python before 3.14",
					 "launch it with `krait trace -- COMMAND`, or run cProfile in it"},
	[TRACE_ERROR_REMOTE_DISABLED] = {"was not armed: remote debugging is disabled in it",
					 "start it without PYTHON_DISABLE_REMOTE_DEBUG and -X disable-remote-debug, or "
					 "launch it with `krait trace -- COMMAND`"},
	[TRACE_ERROR_REMOTE_FORBIDDEN] = {"was not armed: krait may not write to its memory",
					  "run with sudo, or add CAP_SYS_PTRACE"},
	[TRACE_ERROR_MAIN_THREAD_BLOCKED] =
		{"was not armed: its main thread never ran krait's script",
		 "that thread must run Python at least once during the trace, and no audit hook may refuse"},
	[TRACE_ERROR_SUBINTERPRETERS] =
		{"has subinterpreters, whose calls are missing: --arm reaches only the main interpreter",
		 "launch it with `krait trace -- COMMAND`, which arms all of them"},
	[TRACE_ERROR_LATE_PROBES] = {"did not get its probes in time, so its first calls may be missing",
				     "a process waits 5 s for krait, which was stopped or busy with other processes"},
	[TRACE_ERROR_STILL_ARMED] = {"is still armed: it is stopped, or one call is holding the GIL",
				     "it disarms itself as soon as it can"},
	[TRACE_ERROR_TOO_OLD] = {"cannot be traced: Cython fires monitoring events only from Python 3.13",
				 "`krait record` samples Cython functions on every version"},
};

void trace_errors__add(struct trace_errors *trace_errors, enum trace_error error, pid_t pid, const char *detail)
{
	if (trace_errors->of[error].processes++)
		return;
	trace_errors->of[error].first_pid = pid;
	g_strlcpy(trace_errors->of[error].detail, detail, sizeof(trace_errors->of[error].detail));
}

bool trace_errors__tell(const struct trace_errors *trace_errors, bool even_harmless)
{
	bool any = false;

	for (int kind = 0; kind < TRACE_ERROR_KINDS; kind++) {
		unsigned count = trace_errors->of[kind].processes;
		g_autofree char *others = count > 1 ? g_strdup_printf(", like %u more,", count - 1) : g_strdup("");

		if (!count || ((kind == TRACE_ERROR_TOO_OLD || kind == TRACE_ERROR_HOOK_NOT_REACHED) && !even_harmless))
			continue;
		fail(texts[kind].remedy, "pid %d (%s)%s %s", trace_errors->of[kind].first_pid,
		     trace_errors->of[kind].detail, others, texts[kind].cause);
		any = true;
	}
	return any;
}
