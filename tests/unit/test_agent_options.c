/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <string.h>

#include "agent/common_labels.h"
#include "agent/listener.h"

static char *address_of(const char *text)
{
	union listen_address address;

	return listener__parse(text, &address, NULL) ? listener__text(&address) : g_strdup("refused");
}

TEST(addresses_to_listen_on)
{
	static const char *const wrong[] = {"", ":", "host:1", "::1:1", "[::1]", "127.0.0.1", "[:1", "-1", "1.2.3:4"};

	assert_text(address_of("7071"), "127.0.0.1:7071");
	assert_text(address_of("localhost:0"), "127.0.0.1:0");
	assert_text(address_of("[::1]:80"), "[::1]:80");
	assert_text(address_of(":7071"), "[::]:7071");
	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
		assert_text(address_of(wrong[i]), "refused");
}

TEST(host_headers_that_name_loopback)
{
	static const char *const ours[] = {"localhost",  "LOCALHOST:80", "127.0.0.1:1",
					   "127.8.9.10", "[::1]",        "[::1]:80"};
	static const char *const foreign[] = {"",        "example:80", "localhost.example",  "127.0.0.1.example",
					      "0.0.0.0", "[::]",       "localhost:1@example"};

	for (size_t i = 0; i < G_N_ELEMENTS(ours); i++)
		assert_true(listener__names_loopback(ours[i]));
	for (size_t i = 0; i < G_N_ELEMENTS(foreign); i++)
		assert_false(listener__names_loopback(foreign[i]));
}

TEST(labels_that_are_refused)
{
	static const char *const wrong[] = {"a",     "=b",     "a=",     "1a=b", "__name__=b",     "a-b=c",
					    "a=b\n", "a=\xff", "host=b", "ü=b",  "service_name=b", "a\n=b"};
	g_autoptr(GArray) labels = common_labels__new();

	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
		assert_false(common_labels__set(labels, wrong[i], NULL));
	for (int i = 0; i <= MAX_CUSTOM_LABELS; i++) {
		g_autofree char *label = g_strdup_printf("key%d=ü", i);

		assert_int_equal(common_labels__set(labels, label, NULL), i < MAX_CUSTOM_LABELS);
	}
	assert_true(common_labels__set(labels, "key0=other", NULL));
	assert_int_equal(labels->len, 1 + MAX_CUSTOM_LABELS);
}
