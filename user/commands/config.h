/* SPDX-License-Identifier: MIT */
/* Reads the agent's options from its configuration file and from KRAIT_* variables. Their values stay text here. */
#pragma once

#include "commands/options.h"

/* Each source overrides those before it. */
enum setting_source {
	FROM_FILE,
	FROM_ENVIRONMENT,
	FROM_COMMAND_LINE,
};

/* One use of an option. */
struct setting {
	const struct option_spec *option;
	enum setting_source source;
	char *text;   /* for a switch, "" if it is on and NULL if it is off */
	char *origin; /* such as "agent.conf, line 3" or "KRAIT_DIR"; NULL for the command line */
};

/* Returns an array of struct setting, which owns their strings. */
GArray *settings__new(void);
void settings__add(GArray *settings, const struct option_spec *option, enum setting_source source, const char *text,
		   const char *origin);

/* Adds the settings of the file and of the environment. If `path` is NULL, the file is $KRAIT_CONFIG or none. */
bool config__read(GArray *settings, const char *path, GError **error);

/* Adds the settings in a file's content. `name` is for messages. */
bool config__parse(GArray *settings, const char *name, const char *content, size_t size, GError **error);
