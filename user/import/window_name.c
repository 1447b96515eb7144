/* SPDX-License-Identifier: MIT */
#include "import/window_name.h"

#include <glib.h>
#include <string.h>

#include "util/clock.h"

#define PREFIX "krait-"
#define STAMP "00000000T000000.000Z"
#define ENDING ".pb.gz"

char *window_name__make(uint64_t start_ns, unsigned number)
{
	g_autoptr(GDateTime) start = g_date_time_new_from_unix_utc((gint64)(start_ns / NS_PER_SECOND));
	g_autofree char *time = g_date_time_format(start, "%Y%m%dT%H%M%S");
	g_autofree char *suffix = number > 1 ? g_strdup_printf("-%u", number) : g_strdup("");

	return g_strdup_printf(PREFIX "%s.%03uZ%s" ENDING, time, (unsigned)(start_ns % NS_PER_SECOND / NS_PER_MS),
			       suffix);
}

bool window_name__parse(const char *name, uint64_t *start_ns)
{
	const char *stamp, *rest;
	g_autoptr(GDateTime) start = NULL;
	g_autofree char *seconds = NULL, *again = NULL;

	if (!g_str_has_prefix(name, PREFIX))
		return false;
	stamp = name + strlen(PREFIX);
	for (size_t i = 0; i < strlen(STAMP); i++) {
		if (STAMP[i] == '0' ? !g_ascii_isdigit(stamp[i]) : stamp[i] != STAMP[i])
			return false;
	}
	rest = stamp + strlen(STAMP);
	if (rest[0] == '-' && g_ascii_isdigit(rest[1]))
		rest += 1 + strspn(rest + 1, "0123456789");
	/* GLib would take the fraction through floating point. */
	seconds = g_strdup_printf("%.*sZ", (int)strcspn(stamp, "."), stamp);
	start = g_date_time_new_from_iso8601(seconds, NULL);
	if (strcmp(rest, ENDING) != 0 || !start || g_date_time_to_unix(start) < 0)
		return false;
	*start_ns = g_date_time_to_unix(start) * NS_PER_SECOND +
		    g_ascii_strtoull(strchr(stamp, '.') + 1, NULL, 10) * NS_PER_MS;
	/* GLib reads a 60th second as the 59th, and from the year 2554 the product wraps. */
	again = window_name__make(*start_ns, 1);
	return strncmp(name, again, strlen(PREFIX STAMP)) == 0;
}
