/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "commands/options.h"

static int64_t milliseconds(const char *text)
{
	uint64_t ns;

	return options__parse_duration("-d", text, &ns) ? -1 : (int64_t)(ns / 1000000);
}

TEST(durations)
{
	assert_int_equal(milliseconds("10"), 10000);
	assert_int_equal(milliseconds("1.5s"), 1500);
	assert_int_equal(milliseconds("500ms"), 500);
	assert_int_equal(milliseconds("2m"), 120000);
	assert_int_equal(milliseconds(".5h"), 1800000);
}

TEST(what_is_no_duration)
{
	static const char *const texts[] = {"",    ".",   "-1", "1,5", "1.2.3",
					    "1e3", "inf", "s",  "1 s", "99999999999999999999h"};

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		assert_int_equal(milliseconds(texts[i]), -1);
}
