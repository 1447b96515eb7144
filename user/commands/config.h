/* SPDX-License-Identifier: MIT */
/* Options from a file and from KRAIT_* variables. Both go by the long options of a getopt table. */
#pragma once

#include <getopt.h>
#include <glib.h>
#include <stdbool.h>

#define MAX_CONFIG_BYTES (1 << 20)

/* A later one overrides an earlier one. */
enum setting_source {
	FROM_FILE,
	FROM_ENVIRONMENT,
	FROM_COMMAND_LINE,
};

struct setting {
	const struct option *option;
	enum setting_source source;
	char *value;  /* NULL for an option that takes none */
	bool is_off;  /* such an option, set to false */
	char *origin; /* as "agent.conf, line 3" or "KRAIT_DIR"; NULL for the command line */
};

struct config {
	const struct option *options;
	const int *repeatable; /* values of `val`; both lists end with 0 */
	const int *command_line_only;
	GArray *settings; /* made by config__init() */
};

void config__init(struct config *config);
void config__clear(struct config *config);

void config__add_argument(struct config *config, int option, const char *value);

/* These add settings, or return -1 after saying what is wrong and where. */
int config__read_file(struct config *config, const char *path);
int config__parse(struct config *config, const char *name, const char *text, size_t size);
int config__read_environment(struct config *config);
