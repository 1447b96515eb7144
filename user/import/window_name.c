/* SPDX-License-Identifier: MIT */
#include "import/window_name.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

#include "util/clock.h"

char *window_name__make(uint64_t start_ns, unsigned number)
{
	g_autoptr(GDateTime) start = g_date_time_new_from_unix_utc((gint64)(start_ns / NS_PER_SECOND));
	g_autofree char *time = g_date_time_format(start, "%Y%m%dT%H%M%S");
	g_autofree char *suffix = number > 1 ? g_strdup_printf("-%u", number) : g_strdup("");

	return g_strdup_printf("krait-%s.%03uZ%s.pb.gz", time, (unsigned)(start_ns % NS_PER_SECOND / NS_PER_MS),
			       suffix);
}

bool window_name__parse(const char *name, uint64_t *start_ns)
{
	g_autofree char *again = NULL;
	g_autoptr(GDateTime) start = NULL;
	char seconds[sizeof("20261225T031000")], milliseconds[sizeof("123")];
	g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
	const char *number = strstr(name, "Z-");

	/* The fraction is parsed apart, because GLib would round it through floating point. */
	if (sscanf(name, "krait-%15[0-9T].%3[0-9]", seconds, milliseconds) != 2)
		return false;
	start = g_date_time_new_from_iso8601(seconds, utc);
	if (!start || g_date_time_to_unix(start) < 0)
		return false;
	*start_ns = g_date_time_to_unix(start) * NS_PER_SECOND + g_ascii_strtoull(milliseconds, NULL, 10) * NS_PER_MS;
	/* Making the name again checks the rest of it. It also catches a 60th second, and a year that overflows. */
	again = window_name__make(*start_ns, number ? g_ascii_strtoull(number + strlen("Z-"), NULL, 10) : 1);
	return strcmp(name, again) == 0;
}
