/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "commands/values.h"
#include "util/clock.h"

static int64_t milliseconds(const char *text)
{
	uint64_t ns;

	return values__parse_duration("duration", text, &ns, NULL) ? (int64_t)(ns / NS_PER_MS) : -1;
}

TEST(durations)
{
	assert_int_equal(milliseconds("10"), 10000);
	assert_int_equal(milliseconds("1.5s"), 1500);
	assert_int_equal(milliseconds("500ms"), 500);
	assert_int_equal(milliseconds("2m"), 120000);
	assert_int_equal(milliseconds("1m2s3ms"), 62003);
	assert_int_equal(milliseconds(".5h"), 1800000);
}

TEST(invalid_durations)
{
	static const char *const texts[] = {"",    ".",   "-1", "1,5", "1.2.3",
					    "1e3", "inf", "s",  "1 s", "99999999999999999999h"};

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		assert_int_equal(milliseconds(texts[i]), -1);
}

static int64_t size_of(const char *text)
{
	uint64_t bytes;

	return values__parse_size("max-size", text, &bytes, NULL) ? (int64_t)bytes : -1;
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

/* Returns the time in UTC. It is 2026-03-08 12:00 in New York, where clocks went forward at 02:00. */
static char *utc_time(const char *text, const char *after)
{
	g_autoptr(GTimeZone) zone = g_time_zone_new_identifier("EST5EDT,M3.2.0,M11.1.0");
	g_autoptr(GDateTime) now = g_date_time_new(zone, 2026, 3, 8, 12, 0, 0);
	uint64_t after_ns = after ? values__parse_time("since", after, now, 0, NULL) : 0;
	uint64_t ns = values__parse_time("since", text, now, after_ns, NULL);
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc((gint64)(ns / NS_PER_SECOND));

	return ns ? g_date_time_format(time, "%m-%d %T") : g_strdup("refused");
}

TEST(points_in_time)
{
	static const char *const cases[][2] = {
		{"now", "03-08 16:00:00"},
		{"2h", "03-08 14:00:00"},
		{"1h30m", "03-08 14:30:00"},
		{"1w", "03-01 16:00:00"},
		{"1h30", "refused"},
		{"1h30x", "refused"},
		{"1.5d ago", "03-07 04:00:00"},
		{"3:10", "03-08 07:10:00"},
		{"13:00:30", "03-07 18:00:30"},
		{"13:00Z", "03-08 13:00:00"},
		{"today", "03-08 05:00:00"},
		{"yesterday 03:10", "03-07 08:10:00"},
		{"2026-01-02", "01-02 05:00:00"},
		{"2026-01-02 03:04:05 UTC", "01-02 03:04:05"},
		{"2026-01-02T03:04:05.678+05:30", "01-01 21:34:05"},
		{"@1768014000", "01-10 03:00:00"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_text(utc_time(cases[i][0], NULL), cases[i][1]);
}

TEST(the_end_of_a_range_follows_its_start)
{
	assert_text(utc_time("12:30", "11:30"), "03-08 16:30:00");
	assert_text(utc_time("01:00", "2026-01-02 23:00"), "01-03 06:00:00");
}

TEST(invalid_points_in_time)
{
	static const char *const texts[] = {"",  "0310",       "25:00", "2026-02-30", "1/2/2026", "2x",    "-2h",
					    "Z", "9999-01-01", "@-1",   "\xff",       "03:10+99", "03:61", "+01"};

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		assert_text(utc_time(texts[i], NULL), "refused");
}
