/* SPDX-License-Identifier: MIT */
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "commands/commands.h"

#define VERSION "0.1.0"

#define KEPT_FREE_BYTES (2 << 20)
#define LARGE_ALLOCATION_BYTES (128 << 10)

static const struct command *const commands[] = {&record_command, &trace_command, &agent_command, &report_command,
						 &top_command,    &dump_command,  &ps_command,    &doctor_command};

static void print_usage(FILE *stream)
{
	fputs("usage: krait COMMAND [OPTION]...\n"
	      "\n"
	      "Profiles every Python process on a host from the kernel, without stopping any.\n"
	      "\n"
	      "Commands:\n",
	      stream);
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		fprintf(stream, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n"
	      "Examples:\n"
	      "  sudo krait record -d 10               ten seconds of the whole host, as a flame graph\n"
	      "  sudo krait record -p 1234             one process and its descendants, until Ctrl-C\n"
	      "  sudo krait record -- python3 app.py   a program from start to end\n"
	      "\n"
	      "`krait COMMAND --help` has the options, and `krait --version` the version.\n",
	      stream);
}

/* If a standard stream stayed closed, a file that krait opens could take its descriptor and receive its output. */
static void fill_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY);
	}
}

static int run_command(const struct command *command, int argc, char **argv, GError **error)
{
	auto_free(request) *request = request__new(command);

	if (!request__parse(request, argc, argv, error))
		return EXIT_USAGE;
	if (!request->wants_help)
		return command->run(request, error);
	help__print(command);
	return EXIT_OK;
}

static const struct command *find_command(const char *name, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		if (strcmp(name, commands[i]->name) == 0)
			return commands[i];
	}
	error__set(error, "`krait --help` lists the commands", "unknown %s '%s'", *name == '-' ? "option" : "command",
		   name);
	return NULL;
}

static bool asks_for_help(const char *argument)
{
	return g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, argument);
}

/* `topic` is the argument after the request for help, or NULL. */
static int print_help(const char *topic, GError **error)
{
	const struct command *command;

	if (!topic || *topic == '-' || asks_for_help(topic))
		print_usage(stdout);
	else if ((command = find_command(topic, error)))
		help__print(command);
	else
		return EXIT_USAGE;
	return EXIT_OK;
}

static int dispatch(int argc, char **argv, GError **error)
{
	const struct command *command;

	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
		puts("krait " VERSION);
		return EXIT_OK;
	}
	if (asks_for_help(argv[1]))
		return print_help(argv[2], error);
	command = find_command(argv[1], error);
	return command ? run_command(command, argc - 1, argv + 1, error) : EXIT_USAGE;
}

/* If an earlier flush failed, its bytes and its errno are gone, and only the stream's error flag is left. */
static bool flush_stdout(GError **error)
{
	if (fflush(stdout))
		return error__set(error, NULL, "cannot write to stdout: %s", strerror(errno));
	return !ferror(stdout) || error__set(error, NULL, "cannot write to stdout");
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	int status;

	fill_standard_streams();
	/* By default malloc raises this threshold as it goes, and then keeps large buffers that were needed briefly. */
	mallopt(M_MMAP_THRESHOLD, LARGE_ALLOCATION_BYTES);
	/* With a lower one the agent would give each window's memory back, and fault it in again for the next. */
	mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
	/* If memory runs out, krait aborts instead of writing JSON that lacks some values. */
	json_set_alloc_funcs(g_malloc, g_free);
	status = dispatch(argc, argv, &error);
	if (status == EXIT_OK && !flush_stdout(&error))
		status = EXIT_FAILED;
	if (error)
		error__print(error);
	return status;
}
