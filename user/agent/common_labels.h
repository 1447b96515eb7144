/* SPDX-License-Identifier: MIT */
/* The labels that an agent gives every sample: the host name, and those of --label. */
#pragma once

#include "util/error.h"

#define MAX_CUSTOM_LABELS 16

/* Returns an array of struct label whose first element is the host name. The array owns its strings. */
GArray *common_labels__new(void);
const char *common_labels__host(const GArray *labels);

/* `text` is KEY=VALUE, and replaces an earlier label with that key. */
bool common_labels__set(GArray *labels, const char *text, GError **error);
bool common_labels__set_host(GArray *labels, const char *name, GError **error);
