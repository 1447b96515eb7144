/* SPDX-License-Identifier: MIT */
/* The options of `krait agent`: from the command line, KRAIT_* variables and a file, in that order of precedence. */
#pragma once

#include "agent/agent.h"
#include "commands/config.h"
#include "commands/session_options.h"

struct agent_request {
	struct session_request session;
	struct agent_options agent;
	GArray *labels;
	struct config config; /* owns the strings */
	bool help;
};

/* Returns -1 after saying what is wrong. Clear the request either way. */
int agent_request__parse(struct agent_request *request, int argc, char **argv);
void agent_request__clear(struct agent_request *request);
