/* SPDX-License-Identifier: MIT */
#include <stdio.h>

#include "commands/commands.h"
#include "commands/options.h"
#include "commands/verified.h"
#include "source/bpf/capture.h"
#include "source/bpf/host.h"
#include "util/clock.h"
#include "util/message.h"

#define ROW "%-7s %-12s %s\n"

static const char usage[] = "usage: krait doctor [--programs]\n"
			    "\n"
			    "Checks whether this host is fit for krait, and says what to do if it is not.\n"
			    "It samples no process. The exit status is 0 if all is well.\n"
			    "\n"
			    "Options:\n"
			    "  --programs   list the instructions that the kernel verified for each BPF program\n"
			    "\n"
			    "Example:\n"
			    "  sudo krait doctor\n";

enum {
	OPTION_PROGRAMS = 256,
};

static const struct option long_options[] = {
	{"programs", no_argument, NULL, OPTION_PROGRAMS},
	{"help", no_argument, NULL, 'h'},
	{0},
};

static bool run_checks(void)
{
	bool fit = true, blocked = false;

	for (const struct host_check *check = host_checks; check->name; check++) {
		struct finding found;

		if (blocked && check->timing >= CHECK_TO_EXPLAIN) {
			printf(ROW, "-", check->name, "cannot be checked until the above is mended");
			continue;
		}
		found = check->run();
		printf(ROW, found.remedy ? "FAILED" : "ok", check->name, found.text);
		if (found.remedy)
			printf(ROW, "", "", found.remedy);
		fit &= !found.remedy;
		blocked |= found.remedy && check->is_prerequisite;
		g_free(found.text);
	}
	fflush(stdout);
	return fit;
}

/* With a tree of no processes for its scope. */
static bool try_programs(void)
{
	struct capture *capture = capture__open(&(struct capture_options){.scope = SCOPE_TREE,
									  .mode = MODE_WALL,
									  .native = true,
									  .tracing = TRACING_TIMELINE,
									  .period_ns = NS_PER_SECOND});
	bool works = capture && capture__start(capture) == 0;

	capture__close(capture);
	printf(ROW, works ? "ok" : "FAILED", "programs",
	       works ? "krait's BPF programs load and attach" : "see the message above");
	return works;
}

static bool verify_every_mode(bool lists_programs)
{
	struct verified *verified = verified__measure();
	g_autofree char *largest = NULL;

	if (!verified) {
		printf(ROW, "FAILED", "verifier", "see the message above");
		return false;
	}
	largest = g_strdup_printf("every mode passes; the largest program takes %u of %u instructions",
				  verified__largest(verified), VERIFIER_BUDGET);
	printf(ROW, "ok", "verifier", largest);
	if (lists_programs) {
		putchar('\n');
		verified__print(verified);
	}
	verified__free(verified);
	return true;
}

int cmd_doctor(int argc, char **argv)
{
	bool fit, lists_programs = false;
	int option;

	while ((option = options__next(argc, argv, "h", long_options)) == OPTION_PROGRAMS)
		lists_programs = true;
	if (option == 'h') {
		fputs(usage, stdout);
		return EXIT_OK;
	}
	if (option != -1 || options__refuse_rest(argc, argv))
		return EXIT_WRONG_CALL;
	fit = run_checks() && try_programs() && verify_every_mode(lists_programs);
	printf("\n%s\n", fit ? "This host is fit for krait." : "krait cannot run here until that is mended.");
	return fit ? EXIT_OK : EXIT_FAILED;
}
