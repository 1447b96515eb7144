/* SPDX-License-Identifier: MIT */
#include "commands/options.h"

#include <string.h>

#include "session/recorder.h"
#include "source/bpf/ticks.h"
#include "util/clock.h"
#include "util/message.h"

#define MAX_DURATION_NS (NS_PER_SECOND * 3600 * 24 * 365)

static char *help_remedy(char **argv)
{
	return g_strdup_printf("`krait %s --help` lists the options", argv[0]);
}

char *options__quotable(const char *argument)
{
	const char *scheme_end = strstr(argument, "://");

	return scheme_end ? g_strdup_printf("%.*s://...", (int)(scheme_end - argument), argument) : g_strdup(argument);
}

int options__next(int argc, char **argv, const char *short_options, const struct option *long_options)
{
	g_autofree char *quiet_options = g_strconcat("+:", short_options, NULL);
	g_autofree char *remedy = help_remedy(argv);
	g_autofree char *argument = options__quotable(optind < argc ? argv[optind] : "");
	int option = getopt_long(argc, argv, quiet_options, long_options, NULL);

	if (option == ':')
		fail(remedy, "the option %s needs a value", argument);
	else if (option == '?' && optopt && g_str_has_prefix(argument, "--"))
		fail(remedy, "the option %.*s takes no value", (int)strcspn(argument, "="), argument);
	else if (option == '?')
		fail(remedy, "unknown option %s", argument);
	return option == ':' ? OPTION_WRONG : option;
}

int options__refuse_rest(int argc, char **argv)
{
	g_autofree char *remedy = help_remedy(argv);
	g_autofree char *argument = optind < argc ? options__quotable(argv[optind]) : NULL;

	return argument ? fail(remedy, "unexpected argument '%s'", argument) : 0;
}

/* Takes a number and its unit off the text. Returns a negative time if they are not there. */
static double take_time(const char **text)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {{"", NS_PER_SECOND},
		     {"s", NS_PER_SECOND},
		     {"ms", NS_PER_MS},
		     {"m", 60 * NS_PER_SECOND},
		     {"h", 3600 * NS_PER_SECOND},
		     {"d", NS_PER_SECOND * 3600 * 24},
		     {"w", NS_PER_SECOND * 3600 * 24 * 7}};
	g_autofree char *number = g_strndup(*text, strspn(*text, "0123456789."));
	g_autofree char *unit = g_strndup(*text + strlen(number), strspn(*text + strlen(number), G_CSET_a_2_z));
	char *end;
	double value = g_ascii_strtod(number, &end);

	*text += strlen(number) + strlen(unit);
	for (size_t i = 0; *number && !*end && i < G_N_ELEMENTS(units); i++) {
		if (strcmp(unit, units[i].name) == 0)
			return value * (double)units[i].ns;
	}
	return -1;
}

int options__parse_duration(const char *option, const char *text, uint64_t *ns)
{
	const char *rest = text;
	double total = take_time(&rest);

	/* Nobody could tell what the 30 of 1h30 counts. */
	while (total >= 0 && *rest) {
		double part = take_time(&rest);

		total = part < 0 || !g_ascii_isalpha(rest[-1]) ? -1 : total + part;
	}
	if (total < 0)
		return fail("give a time such as 10, 1.5s, 500ms, 2m, 1h30m or 7d", "%s '%s' is not a time", option,
			    text);
	if (total < NS_PER_MS || total > (double)MAX_DURATION_NS)
		return fail("give a time from 1ms to a year", "%s %s is out of range", option, text);
	*ns = (uint64_t)total;
	return 0;
}

int options__parse_size(const char *option, const char *text, uint64_t *bytes)
{
	static const char units[] = "KMGT";
	g_autoptr(GRegex) pattern =
		g_regex_new("^(\\d+(?:\\.\\d+)?) ?(?:([KMGT])(?:i?B?)|B)?\\z", G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	g_autofree char *number = NULL, *unit = NULL;
	double value;

	if (!g_regex_match(pattern, text, 0, &match))
		return fail("give a size such as 500M or 2G", "%s '%s' is not a size", option, text);
	number = g_match_info_fetch(match, 1);
	unit = g_match_info_fetch(match, 2);
	value = g_ascii_strtod(number, NULL);
	if (unit && *unit)
		value *= (double)(UINT64_C(1) << 10 * (strchr(units, g_ascii_toupper(*unit)) - units + 1));
	if (value < 1024 || value > (double)(UINT64_C(1) << 50))
		return fail("give a size from 1K to 1024T", "%s %s is out of range", option, text);
	*bytes = (uint64_t)value;
	return 0;
}

int options__parse_mode(const char *text, enum mode *mode)
{
	static const char *const names[] = {[MODE_CPU] = "cpu", [MODE_OFF_CPU] = "off-cpu", [MODE_WALL] = "wall"};

	for (*mode = 0; *mode < G_N_ELEMENTS(names); (*mode)++) {
		if (strcmp(text, names[*mode]) == 0)
			return 0;
	}
	return fail("use cpu, off-cpu or wall", "there is no mode '%s'", text);
}

int options__parse_rate(const char *text, unsigned *hz)
{
	unsigned limit = ticks__max_rate();
	g_autofree char *remedy = g_strdup_printf("give a whole number of samples per second, from 1 to %u%s", limit,
						  limit < MAX_RATE_HZ ? " (kernel.perf_event_max_sample_rate)" : "");
	guint64 value;

	if (!g_ascii_string_to_unsigned(text, 10, 1, limit, &value, NULL))
		return fail(remedy, "-F '%s' is not a rate that krait can sample at", text);
	*hz = value;
	return 0;
}

int options__parse_pids(const char *text, GArray *pids)
{
	g_auto(GStrv) words = g_strsplit_set(*text ? text : ",", ", \n", -1);

	for (char **word = words; *word; word++) {
		guint64 value;
		pid_t pid;

		if (!g_ascii_string_to_unsigned(*word, 10, 1, G_MAXINT, &value, NULL))
			return fail("give a process id; `krait ps` lists the Python processes", "-p '%s' is not a pid",
				    text);
		pid = (pid_t)value;
		g_array_append_val(pids, pid);
	}
	return 0;
}

int options__parse_grouping(const char *text, unsigned *grouping)
{
	g_auto(GStrv) words = g_strsplit(*text ? text : ",", ",", -1);

	for (char **word = words; *word; word++) {
		if (strcmp(*word, "pid") == 0)
			*grouping |= BY_PID;
		else if (strcmp(*word, "thread") == 0)
			*grouping |= BY_THREAD;
		else if (strcmp(*word, "container") == 0)
			*grouping |= BY_CONTAINER;
		else
			return fail("give any of pid, thread and container, with commas between",
				    "cannot group --by '%s'", *word);
	}
	return 0;
}
