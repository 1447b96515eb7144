/* SPDX-License-Identifier: MIT */
#include <stdio.h>

#include "commands/commands.h"
#include "commands/options.h"
#include "os/privileges.h"
#include "proc/helpers.h"
#include "proc/procfs.h"
#include "ps/listing.h"
#include "util/message.h"

static const char usage[] =
	"usage: krait ps [-p PID]...\n"
	"\n"
	"Lists the Python processes: each one's version, what krait can give for it, and why not more.\n"
	"Names each library that would cost its own names or unwinding. Without sudo it sees only your own.\n"
	"\n"
	"Options:\n"
	"  -p, --pid PID   only this process and its descendants; repeatable\n"
	"\n"
	"Examples:\n"
	"  sudo krait ps\n"
	"  krait ps -p 1234\n";

static const struct option long_options[] = {
	{"pid", required_argument, NULL, 'p'},
	{"help", no_argument, NULL, 'h'},
	{0},
};

int cmd_ps(int argc, char **argv)
{
	g_autoptr(GArray) roots = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autoptr(GArray) pids = NULL;
	int option;

	while ((option = options__next(argc, argv, "p:h", long_options)) != -1) {
		if (option == 'h') {
			fputs(usage, stdout);
			return EXIT_OK;
		}
		if (option != 'p' || options__parse_pids(optarg, roots))
			return EXIT_WRONG_CALL;
	}
	if (options__refuse_rest(argc, argv))
		return EXIT_WRONG_CALL;
	for (unsigned i = 0; i < roots->len; i++) {
		if (procfs__status(g_array_index(roots, pid_t, i), "Tgid") < 0) {
			fail("leave out -p to list all", "no such process: pid %d", g_array_index(roots, pid_t, i));
			return EXIT_FAILED;
		}
	}
	privileges__keep_for(0);
	if (helpers__start())
		return EXIT_FAILED;
	pids = roots->len ? procfs__family((const pid_t *)roots->data, roots->len) : procfs__pids();
	listing__print(pids);
	return EXIT_OK;
}
