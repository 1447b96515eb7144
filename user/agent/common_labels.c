/* SPDX-License-Identifier: MIT */
#include "agent/common_labels.h"

#include <string.h>

#include "profile/labels.h"
#include "profile/profile.h"
#include "util/message.h"
#include "util/text.h"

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

static int put(GArray *labels, const char *key, const char *value)
{
	g_autofree char *harmless = text__from_string(value);
	unsigned at = 0;

	if (!*value || strlen(value) > MAX_LABEL_VALUE_BYTES || strcmp(harmless, value) != 0)
		return fail(
			"give 1 to " G_STRINGIFY(MAX_LABEL_VALUE_BYTES) " bytes of UTF-8, without control characters",
			"the label '%s' cannot have that value", key);
	while (at < labels->len && strcmp(g_array_index(labels, struct label, at).key, key) != 0)
		at++;
	if (at > MAX_OWN_LABELS)
		return fail("give at most " G_STRINGIFY(MAX_OWN_LABELS), "there are too many labels");
	if (at < labels->len)
		g_array_remove_index(labels, at);
	g_array_insert_vals(labels, at, &(struct label){g_strdup(key), g_strdup(value)}, 1);
	return 0;
}

int common_labels__set_host(GArray *labels, const char *name)
{
	return put(labels, LABEL_HOST, name);
}

int common_labels__set(GArray *labels, const char *text)
{
	size_t length = strcspn(text, "=");
	g_autofree char *key = g_strndup(text, length);

	if (!text[length])
		return fail("write it as in: --label env=prod", "the label '%s' has no value", text);
	/* Prometheus's rule, which Pyroscope and Parca share. */
	if (!length || length > MAX_LABEL_KEY_BYTES || g_ascii_isdigit(*key) || g_str_has_prefix(key, "__") ||
	    strspn(key, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_") != length)
		return fail("use up to " G_STRINGIFY(MAX_LABEL_KEY_BYTES) " letters, digits and _, "
									  "and begin with neither a digit nor __",
			    "back ends would reject the label key '%s'", key);
	if (label__is_reserved(key))
		return fail(strcmp(key, LABEL_HOST) == 0 ? "set it with --hostname"
			    : g_str_has_prefix(key, "service")
				    ? "set OTEL_SERVICE_NAME in the service's own environment"
				    : "choose another key",
			    "krait sets the label '%s' itself", key);
	return put(labels, key, text + length + 1);
}
