/* SPDX-License-Identifier: MIT */
/*
 * The one table of options. The parser (request.c), the help (help.c), and the agent's configuration keys and KRAIT_*
 * variables (config.c) all read it. The man page and the shell completions are made from the help.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum command_set {
	FOR_RECORD = 1 << 0,
	FOR_TRACE = 1 << 1,
	FOR_AGENT = 1 << 2,
	FOR_REPORT = 1 << 3,
	FOR_TOP = 1 << 4,
	FOR_DUMP = 1 << 5,
	FOR_PS = 1 << 6,
	FOR_DOCTOR = 1 << 7,
	FOR_SAMPLERS = FOR_RECORD | FOR_AGENT | FOR_TOP,
	FOR_TARGETS = FOR_SAMPLERS | FOR_TRACE | FOR_DUMP, /* the commands that take a TARGET */
	FOR_ALL = FOR_TARGETS | FOR_REPORT | FOR_PS | FOR_DOCTOR,
};

/* The words that an option accepts. */
struct choices {
	/* Returns the word for a value, "" for a value that cannot be chosen, or NULL beyond the last value. */
	const char *(*word)(unsigned value);
	const char *refusal; /* the start of the message about any other word */
};

/* A row of the table. An option has several rows if its meaning or its default differs between commands. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is that in which a row is easiest to read. */
struct option_spec {
	enum command_set commands;
	const char *name; /* without the dashes; NULL in a row that is only a heading in the help */
	char letter;
	const char *value_name; /* NULL for a switch */
	const char *help;       /* NULL hides the option */

	/* Stores the value in `field`, which is at `offset` in the request. The request keeps `text` alive. */
	bool (*parse)(const struct option_spec *option, const char *text, void *field, GError **error);
	size_t offset;

	const char *default_value;
	const struct choices *choices;

	/* These matter only to the agent, which also takes options from a file and from the environment. */
	bool is_repeatable;        /* a file may have several lines for it, and a variable several values */
	bool accumulates;          /* its values add to those from weaker sources, and do not replace them */
	bool is_target;            /* it replaces the targets from weaker sources, whatever their option */
	bool is_command_line_only; /* it is neither a key nor a variable */
	bool is_url;               /* it may hold a password, which must not stay in the process's arguments */
};

/* Returns the row after `previous` that applies to the command, or NULL at the end. Start with NULL. */
const struct option_spec *options__next(enum command_set command, const struct option_spec *previous);

/* Returns the words as "a, b" followed by `last_separator` and "c". Free the result with g_free(). */
char *choices__list(const struct choices *choices, const char *last_separator);
