/* SPDX-License-Identifier: MIT */
#include "commands/values.h"

#include <string.h>

#include "util/clock.h"
#include "util/error.h"

#define NS_PER_DAY (NS_PER_SECOND * 3600 * 24)
#define MAX_DURATION_NS (365 * NS_PER_DAY)
#define MAX_UNIX_SECONDS ((gint64)(INT64_MAX / NS_PER_SECOND) - 1)

#define NUMBER "(?:\\d+\\.?\\d*|\\.\\d+)"
/* Only a number on its own may lack a unit, since the 30 of "1h30" would be ambiguous. */
#define DURATION "^(?:" NUMBER "|(?:" NUMBER "(?:ms|[smhdw]))+)$"
#define SIZE "(?i)^\\d+(?:\\.\\d+)? ?(?:(?<unit>[KMGT])i?B?|B)?$"
#define AGO "^(?<duration>(?:[0-9.]+[a-z]+)+)(?: ago)?$"
#define DAY_AND_TIME                                                                       \
	"^(?<day>today|yesterday|\\d{4}-\\d\\d-\\d\\d)?"                                   \
	"(?:(?:^|[T ])(?<hour>\\d\\d?):(?<minute>\\d\\d)(?<second>:\\d\\d(?:\\.\\d+)?)?)?" \
	" ?(?<zone>Z|UTC|[+-]\\d\\d(?::?\\d\\d)?)?$"

/* Returns NULL if the text does not match. */
static GMatchInfo *match(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
	g_autoptr(GMatchInfo) found = NULL;

	return g_regex_match(regex, text, 0, &found) ? g_steal_pointer(&found) : NULL;
}

/* Returns a copy of a named group, or of `otherwise` if the group is empty or there is no match. */
static char *group(const GMatchInfo *found, const char *name, const char *otherwise)
{
	g_autofree char *text = found ? g_match_info_fetch_named(found, name) : NULL;

	return g_strdup(text && *text ? text : otherwise);
}

bool values__parse_duration(const char *option, const char *text, uint64_t *ns, GError **error)
{
	static const char units[] = "smhdw";
	static const uint64_t unit_seconds[] = {1, 60, 3600, 24 * 3600, 7 * 24 * 3600};
	g_autoptr(GMatchInfo) found = match(DURATION, text);
	double total = 0;

	if (!found)
		return error__set(error, "give a time such as 10, 1.5s, 500ms, 2m, 1h30m or 7d",
				  "--%s '%s' is not a time", option, text);
	for (char *rest = (char *)text; *rest; rest += strspn(rest, units)) {
		double number = g_ascii_strtod(rest, &rest);
		uint64_t seconds = unit_seconds[strchr(units, *rest ?: 's') - units];

		total += number * (double)(g_str_has_prefix(rest, "ms") ? NS_PER_MS : seconds * NS_PER_SECOND);
	}
	if (total < NS_PER_MS || total > (double)MAX_DURATION_NS)
		return error__set(error, "give a time from 1ms to a year", "--%s %s is out of range", option, text);
	*ns = (uint64_t)total;
	return true;
}

bool values__parse_size(const char *option, const char *text, uint64_t *bytes, GError **error)
{
	static const char units[] = "BKMGT";
	g_autoptr(GMatchInfo) found = match(SIZE, text);
	g_autofree char *unit = group(found, "unit", "B");
	unsigned power = strchr(units, g_ascii_toupper(*unit)) - units;
	double value = g_ascii_strtod(text, NULL) * (double)(UINT64_C(1) << 10 * power);

	if (!found)
		return error__set(error, "give a size such as 500M or 2G", "--%s '%s' is not a size", option, text);
	if (value < 1024 || value > (double)(UINT64_C(1) << 50))
		return error__set(error, "give a size from 1K to 1024T", "--%s %s is out of range", option, text);
	*bytes = (uint64_t)value;
	return true;
}

/* Returns 0 for NULL or a time out of range. The start of 1970 itself is therefore given as 1 ns. */
static uint64_t to_unix_ns(GDateTime *time)
{
	gint64 seconds = time ? g_date_time_to_unix(time) : -1;

	if (seconds < 0 || seconds > MAX_UNIX_SECONDS)
		return 0;
	return MAX(seconds * NS_PER_SECOND + g_date_time_get_microsecond(time) * NS_PER_US, 1);
}

/* Returns the matched time of day on a date such as "2026-12-25". */
static uint64_t time_on_date(const GMatchInfo *found, const char *date, GTimeZone *zone)
{
	g_autofree char *hour = group(found, "hour", "00"), *minute = group(found, "minute", "00");
	g_autofree char *second = group(found, "second", ":00");
	g_autofree char *text = g_strconcat(date, hour[1] ? "T" : "T0", hour, ":", minute, second, NULL);
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, zone);

	return to_unix_ns(time);
}

/* Returns the matched time of day on the date that is `days` after that of `from`. */
static uint64_t time_after_days(const GMatchInfo *found, GDateTime *from, int days, GTimeZone *zone)
{
	g_autoptr(GDateTime) local = g_date_time_to_timezone(from, zone);
	g_autoptr(GDateTime) moved = g_date_time_add_days(local, days);
	g_autofree char *date = g_date_time_format(moved, "%F");

	return time_on_date(found, date, zone);
}

static uint64_t time_without_day(const GMatchInfo *found, GDateTime *now, uint64_t after_ns, GTimeZone *zone)
{
	g_autoptr(GDateTime) after = g_date_time_new_from_unix_utc((gint64)(after_ns / NS_PER_SECOND));
	uint64_t ns = time_after_days(found, after_ns ? after : now, 0, zone);

	if (after_ns)
		return ns > after_ns ? ns : time_after_days(found, after, 1, zone);
	return ns <= to_unix_ns(now) ? ns : time_after_days(found, now, -1, zone);
}

static uint64_t parse_day_and_time(const char *text, GDateTime *now, uint64_t after_ns)
{
	g_autoptr(GMatchInfo) found = match(DAY_AND_TIME, text);
	g_autofree char *day = group(found, "day", NULL), *zone_name = group(found, "zone", NULL);
	g_autoptr(GTimeZone) zone =
		zone_name ? g_time_zone_new_identifier(zone_name) : g_time_zone_ref(g_date_time_get_timezone(now));

	if (!found || !zone || (!day && !g_ascii_isdigit(*text)))
		return 0;
	if (!day)
		return time_without_day(found, now, after_ns, zone);
	if (g_ascii_isdigit(*day))
		return time_on_date(found, day, zone);
	return time_after_days(found, now, g_str_equal(day, "today") ? 0 : -1, zone);
}

uint64_t values__parse_time(const char *option, const char *text, GDateTime *now, uint64_t after_ns, GError **error)
{
	g_autoptr(GMatchInfo) ago = match(AGO, text);
	g_autofree char *duration = group(ago, "duration", NULL);
	uint64_t ns, now_ns = to_unix_ns(now);
	guint64 seconds;

	if (g_str_equal(text, "now"))
		return now_ns;
	if (duration)
		return values__parse_duration(option, duration, &ns, error) ? now_ns - MIN(ns, now_ns - 1) : 0;
	if (*text == '@' && g_ascii_string_to_unsigned(text + 1, 10, 0, MAX_UNIX_SECONDS, &seconds, NULL))
		return MAX(seconds * NS_PER_SECOND, 1);
	ns = parse_day_and_time(text, now, after_ns);
	if (!ns)
		error__set(error,
			   "give one such as 2h (ago), 03:10, 'yesterday 03:10', '2026-12-25 03:10' or "
			   "2026-12-25T03:10:00Z",
			   "--%s '%s' is not a point in time", option, text);
	return ns;
}
