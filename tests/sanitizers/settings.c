/* SPDX-License-Identifier: MIT */
/*
 * Linked into every sanitized program, so that no report goes unseen. ASAN_OPTIONS would not do: it is read from
 * /proc/self/environ, and ignored in silence where that is out of reach.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The linter's compiler comes without the sanitizers' headers. */
void __sanitizer_set_report_path(const char *path);
void __sanitizer_set_death_callback(void (*callback)(void));

#define STATUS 86 /* none of krait's own */
#define TEXT(number) #number
#define EXIT_WITH(status) "exitcode=" TEXT(status)

static char mark[PATH_MAX];

const char *__asan_default_options(void)
{
	return EXIT_WITH(STATUS) ":detect_leaks=1:detect_stack_use_after_return=1";
}

/* This one starts at its first report, and then chooses the log anew. */
const char *__ubsan_default_options(void)
{
	static char options[2 * PATH_MAX];

	snprintf(options, sizeof(options), EXIT_WITH(STATUS) ":print_stacktrace=1:log_path='%s'",
		 getenv("SANITIZER_LOG"));
	return options;
}

/* A directory can be made even by a process that can open no log. */
static void leave_mark(void)
{
	mkdir(mark, 0);
}

__attribute__((constructor)) static void direct_reports(void)
{
	const char *log = getenv("SANITIZER_LOG"), *slices = getenv("G_SLICE");

	/* GLib's own allocator hides leaks and overflows, and is chosen before this runs. */
	if (!log || !slices || strcmp(slices, "always-malloc") != 0) {
		fputs("a sanitized build needs G_SLICE=always-malloc, and SANITIZER_LOG=stderr or a path\n", stderr);
		_exit(STATUS);
	}
	if (strcmp(log, "stderr") == 0)
		return;
	__sanitizer_set_report_path(log);
	snprintf(mark, sizeof(mark), "%s.died", log);
	__sanitizer_set_death_callback(leave_mark);
}
