/* SPDX-License-Identifier: MIT */
/* What krait says on stderr about a session that has stopped. */
#pragma once

#include <stdio.h>

#include "session/session.h"

/* Prints a line of the summary, with its heading in a column of its own. */
#define summary__line(heading, format, ...) fprintf(stderr, "%-8s" format "\n", heading, __VA_ARGS__)

/* Prints a line for each of these counters that is not 0. */
void summary__print_counters(const struct counters *counters, const char *heading, const enum counter *list,
			     size_t count);

/* Prints the top functions if asked, then CPU seen against CPU used, losses by reason, and krait's own cost. */
void summary__print(const struct session *session, bool with_functions);

/* Says why a recording has no samples, and what to do. */
void summary__explain_empty(const struct session *session);

/* Writes every counter of a struct session as JSON. It is an output_writer. */
void summary__write_stats(const void *session, FILE *stream);

/* For a trace: prints the top functions if asked, then the counts, what went wrong, and what the probes cost. */
void trace_summary__print(const struct session *session, bool with_functions);

/* Says why a trace's table is empty, and what to do. */
void trace_summary__explain_empty(const struct session *session);

/* For a recording with --cython-events: prints only what went wrong with the events. */
void trace_summary__warn(const struct session *session);
