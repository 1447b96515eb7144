/* SPDX-License-Identifier: MIT */
/* What a finished recording has to say for itself. */
#pragma once

#include <stdio.h>

#include "session/session.h"

#define SUMMARY_HEADING "%-8s"

/* To stderr: a line for each of these that is not 0. */
void summary__print_counters(const struct counters *counters, const char *heading, const enum counter *list,
			     size_t count);

/* To stderr: the top functions, CPU seen against CPU used, losses by reason, and krait's own cost. */
void summary__print(const struct session *session);

/* To stderr: why a recording has no samples, and what to do. */
void summary__explain_empty(const struct session *session);

/* Every counter of a struct session, as JSON. An output_writer. */
int summary__write_stats(const void *session, FILE *stream);
