/* SPDX-License-Identifier: MIT */
#include "profile/labels.h"

#include <glib.h>

#define X(name, text, ...) const char name[] = text;
LABELS(X)
#undef X

const struct label_info known_labels[] = {
#define X(name, text, ...) {.key = name, .level = __VA_ARGS__},
	LABELS(X)
#undef X
		{0},
};

struct label_info label__info(const char *key)
{
	struct label_info info = known_labels[0];

	for (size_t i = 1; info.key && !g_str_equal(info.key, key); i++)
		info = known_labels[i];
	info.key = key;
	info.otlp_key = info.otlp_key ?: key;
	info.pyroscope_key = info.pyroscope_key ?: key;
	return info;
}

bool label__is_reserved(const char *key)
{
	for (const struct label_info *known = known_labels; known->key; known++) {
		if (g_str_equal(known->key, key) || g_strcmp0(known->pyroscope_key, key) == 0)
			return true;
	}
	return false;
}
