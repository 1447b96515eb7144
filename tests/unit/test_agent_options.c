/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <string.h>

#include "agent/common_labels.h"
#include "agent/listener.h"
#include "commands/config.h"
#include "commands/options.h"

/* As "dir=a|quiet=off|", or "refused". */
static char *parsed(const char *text, size_t size)
{
	static const struct option options[] = {
		{"dir", required_argument, NULL, 1},   {"max-size", required_argument, NULL, 2},
		{"label", required_argument, NULL, 3}, {"quiet", no_argument, NULL, 4},
		{"help", no_argument, NULL, 5},        {0},
	};
	struct config config = {.options = options, .repeatable = (int[]){3, 0}, .command_line_only = (int[]){5, 0}};
	GString *found = g_string_new(NULL);

	config__init(&config);
	if (config__parse(&config, "test", text, size))
		g_string_assign(found, "refused");
	for (unsigned i = 0; strcmp(found->str, "refused") != 0 && i < config.settings->len; i++) {
		const struct setting *setting = &g_array_index(config.settings, struct setting, i);

		g_string_append_printf(found, "%s=%s|", setting->option->name,
				       setting->value    ? setting->value
				       : setting->is_off ? "off"
							 : "on");
	}
	config__clear(&config);
	return g_string_free(found, FALSE);
}

#define assert_config(text, expected) assert_text(parsed(text, sizeof(text) - 1), expected)

TEST(config_files_as_people_save_them)
{
	assert_config("", "");
	assert_config("dir=a\nquiet=No", "dir=a|quiet=off|");
	assert_config("\xef\xbb\xbf# note\r\n\r\n \t\r\n\tdir = a \r\nquiet = TRUE\r\n", "dir=a|quiet=on|");
	assert_config("dir\u00a0=\u00a0x\u00a0\nlabel = '\u00a0'", "dir=x|label=\u00a0|");
	assert_config("dir = a\rMAX_SIZE = 1G\r", "dir=a|max-size=1G|");
	assert_config("\xff\xfe"
		      "d\0i\0r\0=\0a\0\r\0\n\0",
		      "dir=a|");
	assert_config("dir = a#b # note\nlabel = \"k= # \" # note\nlabel='k=\"'", "dir=a#b|label=k= # |label=k=\"|");
}

TEST(what_is_no_config)
{
	assert_config("dir", "refused");
	assert_config("dir =", "refused");
	assert_config("dir = # note", "refused");
	assert_config("dir = \"a", "refused");
	assert_config("dir = \"a\" b", "refused");
	assert_config("dir = a\0b", "refused");
	assert_config("di = a", "refused");
	assert_config("help = true", "refused");
	assert_config("[agent]", "refused");
}

static int64_t size_of(const char *text)
{
	uint64_t bytes;

	return options__parse_size("--max-size", text, &bytes) ? -1 : (int64_t)bytes;
}

TEST(sizes)
{
	static const char *const wrong[] = {"", "G", "-1G", "1,5G", "1X", "1GG", "1e9", "100", "1025T", "1G\n"};

	assert_int_equal(size_of("4096"), 4096);
	assert_int_equal(size_of("64k"), 64 << 10);
	assert_int_equal(size_of("500 MB"), 500 << 20);
	assert_int_equal(size_of("1.5GiB"), 3LL << 29);
	assert_int_equal(size_of("2Gi"), 2LL << 30);
	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
		assert_int_equal(size_of(wrong[i]), -1);
}

static char *address_of(const char *text)
{
	union listen_address address;

	return listener__parse(text, &address) ? g_strdup("refused") : listener__text(&address);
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
	static const char *const wrong[] = {"a",     "=b",     "a=",     "1a=b", "__name__=b",    "a-b=c",
					    "a=b\n", "a=\xff", "host=b", "ü=b",  "service_name=b"};
	g_autoptr(GArray) labels = common_labels__new();

	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
		assert_int_equal(common_labels__set(labels, wrong[i]), -1);
	for (int i = 0; i <= MAX_OWN_LABELS; i++) {
		g_autofree char *label = g_strdup_printf("key%d=ü", i);

		assert_int_equal(common_labels__set(labels, label), i < MAX_OWN_LABELS ? 0 : -1);
	}
	assert_int_equal(common_labels__set(labels, "key0=other"), 0);
	assert_int_equal(labels->len, 1 + MAX_OWN_LABELS);
}
