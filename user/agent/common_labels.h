/* SPDX-License-Identifier: MIT */
/* The labels that every sample of an agent has: the host's name, and the operator's own. An array of struct label. */
#pragma once

#include <glib.h>

#define MAX_OWN_LABELS 16
#define MAX_LABEL_KEY_BYTES 128
#define MAX_LABEL_VALUE_BYTES 1024

/* Holds the host's name. */
GArray *common_labels__new(void);

/* These return -1 after saying what is wrong. */
int common_labels__set_host(GArray *labels, const char *name);
int common_labels__set(GArray *labels, const char *text); /* "KEY=VALUE"; replaces an earlier one with that key */

const char *common_labels__host(const GArray *labels);
