/* SPDX-License-Identifier: MIT */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "commands/commands.h"
#include "util/message.h"

#define VERSION "0.1.0"

#define KEPT_FREE_BYTES (2 << 20)
#define LARGE_ALLOCATION_BYTES (128 << 10)

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *job;
} commands[] = {
	{"record", cmd_record, "sample Python processes, and write a profile"},
	{"trace", cmd_trace, "count and time every call of a Cython function"},
	{"agent", cmd_agent, "sample without end: keep, send or serve a profile of every interval"},
	{"report", cmd_report, "merge, filter, convert and compare saved profiles"},
	{"top", cmd_top, "show live which services and functions use the CPU and the GIL"},
	{"dump", cmd_dump, "print every thread's stack, now"},
	{"ps", cmd_ps, "list the Python processes, and what krait can give for each"},
	{"doctor", cmd_doctor, "check whether this host is fit for krait"},
};

static void print_usage(FILE *stream)
{
	fputs("usage: krait COMMAND [OPTION]...\n"
	      "\n"
	      "Profiles every Python process on a host from the kernel, without stopping any.\n"
	      "\n"
	      "Commands:\n",
	      stream);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		fprintf(stream, "  %-8s %s\n", commands[i].name, commands[i].job);
	fputs("\n"
	      "Examples:\n"
	      "  sudo krait record -d 10               ten seconds of the whole host, as a flame graph\n"
	      "  sudo krait record -p 1234             one process and its descendants, until Ctrl-C\n"
	      "  sudo krait record -- python3 app.py   a program from start to end\n"
	      "\n"
	      "`krait COMMAND --help` has the options, and `krait --version` the version.\n",
	      stream);
}

/* Otherwise a file that krait opens could take the number of a closed stream, and get its messages. */
static void fill_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY);
	}
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_WRONG_CALL;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
		puts("krait " VERSION);
		return EXIT_OK;
	}
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
		print_usage(stdout);
		return EXIT_OK;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		if (strcmp(argv[1], commands[i].name) == 0)
			return commands[i].run(argc - 1, argv + 1);
	}
	fail("`krait --help` lists the commands", "unknown %s '%s'", argv[1][0] == '-' ? "option" : "command", argv[1]);
	return EXIT_WRONG_CALL;
}

/* A flush that failed earlier has dropped its bytes, and left only the stream's flag. */
static int finish_stdout(void)
{
	if (fflush(stdout))
		fail(NULL, "cannot write to stdout: %s", strerror(errno));
	else if (ferror(stdout))
		fail(NULL, "cannot write to stdout");
	return ferror(stdout) ? EXIT_FAILED : EXIT_OK;
}

int main(int argc, char **argv)
{
	int status;

	fill_standard_streams();
	/* Left to itself malloc raises this, and then keeps the buffers that reading a library needs only briefly. */
	mallopt(M_MMAP_THRESHOLD, LARGE_ALLOCATION_BYTES);
	/* Or the agent would give back each window's memory, and fault it in again for the next. */
	mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
	status = dispatch(argc, argv);
	return status == EXIT_OK ? finish_stdout() : status;
}
