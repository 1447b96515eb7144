/* SPDX-License-Identifier: MIT */
/* What a finished trace, or a recording with --cython-events, has to say for itself on stderr. */
#pragma once

#include "session/session.h"

/* The top functions if asked, then the counts, what went wrong, and what the probes cost. */
void trace_summary__print(const struct session *session, bool with_functions);

/* Why the table is empty, and what to do. */
void trace_summary__explain_empty(const struct session *session);

/* For a recording: only what went wrong. */
void trace_summary__warn(const struct session *session);
