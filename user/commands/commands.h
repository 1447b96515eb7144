/* SPDX-License-Identifier: MIT */
/* krait's commands. Each has a file in this directory, and main.c lists them. Their options are in options.c. */
#pragma once

#include "commands/request.h"
#include "util/error.h"
#include "util/message.h"

struct command {
	const char *name;
	enum command_set id;
	const char *summary; /* for `krait --help` */

	/* The parts of `krait COMMAND --help` that do not come from the table of options. */
	const char *synopsis;
	const char *description;
	const char *examples;

	/*
	 * Checks that the options fit together, and fills in what follows from them. A failure is a usage error. It may
	 * be NULL.
	 */
	bool (*prepare)(struct request *request, GError **error);

	/*
	 * Returns the exit status, which can be that of a program that it launched. On failure it sets `error` for
	 * main() to print, unless its output already explains the failure.
	 */
	int (*run)(const struct request *request, GError **error);
};

extern const struct command record_command, trace_command, agent_command, report_command, top_command, dump_command,
	ps_command, doctor_command;

/* Prints `krait COMMAND --help` to stdout. packaging/make-man and the shell completions rely on its layout. */
void help__print(const struct command *command);

/* Runs one session, and writes its profile to the outputs at the end. `record` and `trace` both work this way. */
int record__run(const struct request *request, GError **error);
