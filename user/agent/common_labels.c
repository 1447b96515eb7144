/* SPDX-License-Identifier: MIT */
#include "agent/common_labels.h"

#include <string.h>

#include "profile/labels.h"
#include "profile/profile.h"
#include "util/text.h"

#define MAX_VALUE_BYTES 1024

/* Prometheus's rule for label names, which Pyroscope and Parca share. */
#define VALID_KEY "^(?!__)[A-Za-z_][A-Za-z0-9_]{0,127}\\z"

static void clear_label(void *label)
{
	g_free((char *)((struct label *)label)->key);
	g_free((char *)((struct label *)label)->value);
}

GArray *common_labels__new(void)
{
	GArray *labels = g_array_new(FALSE, FALSE, sizeof(struct label));
	struct label host = {g_strdup(LABEL_HOST), text__from_string(g_get_host_name())};

	g_array_set_clear_func(labels, clear_label);
	return g_array_append_val(labels, host);
}

const char *common_labels__host(const GArray *labels)
{
	return g_array_index(labels, struct label, 0).value;
}

static bool put(GArray *labels, const char *key, const char *value, GError **error)
{
	g_autofree char *sanitized = text__from_string(value);
	unsigned at = 0;

	if (!*value || strlen(value) > MAX_VALUE_BYTES || strcmp(sanitized, value) != 0)
		return error__set(error, "give 1 to 1024 bytes of UTF-8, without control characters",
				  "the label '%s' cannot have that value", key);
	while (at < labels->len && strcmp(g_array_index(labels, struct label, at).key, key) != 0)
		at++;
	if (at > MAX_CUSTOM_LABELS)
		return error__set(error, "give at most " G_STRINGIFY(MAX_CUSTOM_LABELS), "there are too many labels");
	if (at < labels->len)
		g_array_remove_index(labels, at);
	g_array_insert_vals(labels, at, &(struct label){g_strdup(key), g_strdup(value)}, 1);
	return true;
}

bool common_labels__set_host(GArray *labels, const char *name, GError **error)
{
	return put(labels, LABEL_HOST, name, error);
}

bool common_labels__set(GArray *labels, const char *text, GError **error)
{
	size_t length = strcspn(text, "=");
	g_autofree char *key = g_strndup(text, length);
	const char *remedy = strcmp(key, LABEL_HOST) == 0 ? "set it with --hostname"
			     : g_str_has_prefix(key, "service")
				     ? "set OTEL_SERVICE_NAME in the service's own environment"
				     : "choose another key";

	if (!text[length])
		return error__set(error, "write it as in: --label env=prod", "the label '%s' has no value", text);
	if (!g_regex_match_simple(VALID_KEY, key, G_REGEX_RAW, 0))
		return error__set(error, "use up to 128 letters, digits and _, and begin with neither a digit nor __",
				  "back ends would reject the label key '%s'", key);
	if (label__is_reserved(key))
		return error__set(error, remedy, "krait sets the label '%s' itself", key);
	return put(labels, key, text + length + 1, error);
}
