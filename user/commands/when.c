/* SPDX-License-Identifier: MIT */
#include "commands/when.h"

#include <string.h>

#include "commands/options.h"
#include "util/clock.h"
#include "util/message.h"

#define AGO "^((?:[0-9.]+[a-z]+)+)(?: ago)?$"
#define DAY_AND_TIME                                                                       \
	"^(?<day>today|yesterday|\\d{4}-\\d\\d-\\d\\d)?"                                   \
	"(?:(?:^|[T ])(?<hour>\\d\\d?):(?<minute>\\d\\d)(?<second>:\\d\\d(?:\\.\\d+)?)?)?" \
	" ?(?<zone>Z|UTC|[+-]\\d\\d(?::?\\d\\d)?)?$"
#define MAX_UNIX_SECONDS ((gint64)(INT64_MAX / NS_PER_SECOND) - 1)

static uint64_t ns_of(GDateTime *time)
{
	gint64 seconds = time ? g_date_time_to_unix(time) : -1;

	if (seconds < 0 || seconds > MAX_UNIX_SECONDS)
		return 0;
	/* 0 means none. */
	return MAX(seconds * NS_PER_SECOND + g_date_time_get_microsecond(time) * NS_PER_US, 1);
}

/* Returns NULL unless the whole text matches. */
static GMatchInfo *match(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
	g_autoptr(GMatchInfo) found = NULL;

	return g_regex_match(regex, text, 0, &found) ? g_steal_pointer(&found) : NULL;
}

static char *part(const GMatchInfo *found, const char *name, const char *otherwise)
{
	g_autofree char *text = g_match_info_fetch_named(found, name);

	return g_strdup(text && *text ? text : otherwise);
}

static uint64_t on_day(const GMatchInfo *found, const char *day, GTimeZone *zone)
{
	g_autofree char *hour = part(found, "hour", "00"), *minute = part(found, "minute", "00");
	g_autofree char *second = part(found, "second", ":00");
	g_autofree char *text = g_strconcat(day, hour[1] ? "T" : "T0", hour, ":", minute, second, NULL);
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, zone);

	return ns_of(time);
}

static uint64_t days_from(const GMatchInfo *found, GDateTime *from, int days, GTimeZone *zone)
{
	g_autoptr(GDateTime) local = g_date_time_to_timezone(from, zone);
	g_autoptr(GDateTime) moved = g_date_time_add_days(local, days);
	g_autofree char *day = g_date_time_format(moved, "%F");

	return on_day(found, day, zone);
}

static uint64_t without_day(const GMatchInfo *found, GDateTime *now, uint64_t after_ns, GTimeZone *zone)
{
	g_autoptr(GDateTime) after = g_date_time_new_from_unix_utc((gint64)(after_ns / NS_PER_SECOND));
	uint64_t ns = days_from(found, after_ns ? after : now, 0, zone);

	if (after_ns)
		return ns > after_ns ? ns : days_from(found, after, 1, zone);
	return ns <= ns_of(now) ? ns : days_from(found, now, -1, zone);
}

static uint64_t parse_day_and_time(const char *text, GDateTime *now, uint64_t after_ns)
{
	g_autoptr(GMatchInfo) found = match(DAY_AND_TIME, text);
	g_autofree char *day = found ? part(found, "day", NULL) : NULL;
	g_autofree char *zone_name = found ? part(found, "zone", NULL) : NULL;
	g_autoptr(GTimeZone) zone =
		zone_name ? g_time_zone_new_identifier(zone_name) : g_time_zone_ref(g_date_time_get_timezone(now));

	if (!found || !zone || (!day && !g_ascii_isdigit(*text)))
		return 0;
	if (!day)
		return without_day(found, now, after_ns, zone);
	if (g_ascii_isdigit(*day))
		return on_day(found, day, zone);
	return days_from(found, now, strcmp(day, "today") == 0 ? 0 : -1, zone);
}

uint64_t when__parse(const char *option, const char *text, GDateTime *now, uint64_t after_ns)
{
	g_autoptr(GMatchInfo) ago = match(AGO, text);
	g_autofree char *length = ago ? g_match_info_fetch(ago, 1) : NULL;
	guint64 seconds;
	uint64_t ns;

	if (strcmp(text, "now") == 0)
		return ns_of(now);
	if (ago)
		return options__parse_duration(option, length, &ns) ? 0 : ns_of(now) - MIN(ns, ns_of(now) - 1);
	if (*text == '@' && g_ascii_string_to_unsigned(text + 1, 10, 0, MAX_UNIX_SECONDS, &seconds, NULL))
		return MAX(seconds * NS_PER_SECOND, 1);
	ns = parse_day_and_time(text, now, after_ns);
	if (!ns)
		fail("give one such as 2h (ago), 03:10, 'yesterday 03:10', '2026-12-25 03:10' or 2026-12-25T03:10:00Z",
		     "%s '%s' is not a point in time", option, text);
	return ns;
}
