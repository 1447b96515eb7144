/* SPDX-License-Identifier: MIT */
#include "recording/obstacles.h"

#include "util/message.h"

static const struct {
	const char *cause;
	const char *remedy;
} texts[] = {
	[OBSTACLE_NO_PROBES] = {"could not be given uprobes", "see `krait doctor`"},
	[OBSTACLE_NO_MAILBOX] = {"was not armed: krait could not put its script where the process can read it",
				 "it needs /run, /tmp or /dev/shm to be writable, as the process sees them"},
	[OBSTACLE_MAIN_THREAD_GONE] =
		{"can no longer be traced: its main thread has exited, and uprobes are set through that",
		 "trace it from before that, on Linux 6.10 or later"},
	[OBSTACLE_NO_TOOL] = {"was not armed: it has no free tool id in sys.monitoring",
			      "stop one of the six debuggers, profilers or coverage tools that it runs"},
	[OBSTACLE_HOOK_BYPASSED] =
		{"was not armed: it bypassed krait's sitecustomize, as Python's options -I, -E and -S do",
		 "drop the option, and pass PYTHONPATH on to child processes; or, from 3.14, add --arm"},
	[OBSTACLE_HOOK_NOT_REACHED] = {"was not armed: it never ran krait's sitecustomize",
				       "a program that embeds Python must let that read PYTHONPATH and import `site`"},
	[OBSTACLE_CANNOT_BE_ARMED] = {"was not armed: nothing can arm a running Python before 3.14",
				      "launch it with `krait trace -- COMMAND`, or run cProfile in it"},
	[OBSTACLE_REMOTE_DISABLED] = {"was not armed: remote debugging is disabled in it",
				      "start it without PYTHON_DISABLE_REMOTE_DEBUG and -X disable-remote-debug, or "
				      "launch it with `krait trace -- COMMAND`"},
	[OBSTACLE_REMOTE_FORBIDDEN] = {"was not armed: krait may not write to its memory",
				       "run with sudo, or add CAP_SYS_PTRACE"},
	[OBSTACLE_MAIN_THREAD_BLOCKED] =
		{"was not armed: its main thread never ran krait's script",
		 "that thread must run Python at least once during the trace, and no audit hook may refuse"},
	[OBSTACLE_SUBINTERPRETERS] =
		{"has subinterpreters, whose calls are missing: --arm reaches only the main interpreter",
		 "launch it with `krait trace -- COMMAND`, which arms all of them"},
	[OBSTACLE_LATE_PROBES] = {"did not get its probes in time, so its first calls may be missing",
				  "a process waits 5 s for krait, which was stopped or busy with other processes"},
	[OBSTACLE_STILL_ARMED] = {"is still armed: it is stopped, or one call is holding the GIL",
				  "it disarms itself as soon as it can"},
	[OBSTACLE_TOO_OLD] = {"cannot be traced: Cython fires monitoring events only from Python 3.13",
			      "`krait record` samples Cython functions on every version"},
};

void obstacles__add(struct obstacles *obstacles, enum obstacle obstacle, pid_t pid, const char *detail)
{
	if (obstacles->of[obstacle].processes++)
		return;
	obstacles->of[obstacle].first_pid = pid;
	g_strlcpy(obstacles->of[obstacle].detail, detail, sizeof(obstacles->of[obstacle].detail));
}

bool obstacles__tell(const struct obstacles *obstacles, bool even_harmless)
{
	bool any = false;

	for (int kind = 0; kind < OBSTACLE_KINDS; kind++) {
		unsigned count = obstacles->of[kind].processes;
		g_autofree char *others = count > 1 ? g_strdup_printf(", like %u more,", count - 1) : g_strdup("");

		if (!count || ((kind == OBSTACLE_TOO_OLD || kind == OBSTACLE_HOOK_NOT_REACHED) && !even_harmless))
			continue;
		fail(texts[kind].remedy, "pid %d (%s)%s %s", obstacles->of[kind].first_pid, obstacles->of[kind].detail,
		     others, texts[kind].cause);
		any = true;
	}
	return any;
}
