/* SPDX-License-Identifier: MIT */
#include "format/format.h"

#include <string.h>

const struct format formats[] = {
	{"html", ".html", "a flame graph in one self-contained page", html__write, FALSE},
	{"folded", ".folded", "a line per stack, with its number of samples", folded__write, FALSE},
	{"pprof", ".pb.gz", "for `go tool pprof` and profiling servers", pprof__write, TRUE},
	{"text", ".txt", "a table of functions by self and total time", table__write, FALSE},
	{0},
};

const struct format *format__by_name(const char *name)
{
	for (const struct format *format = formats; format->name; format++) {
		if (strcmp(name, format->name) == 0 || strcmp(name + (*name == '.'), format->ending + 1) == 0)
			return format;
	}
	return NULL;
}

const struct format *format__by_ending(const char *path)
{
	g_autofree char *lower = g_ascii_strdown(path, -1);

	for (const struct format *format = formats; format->name; format++) {
		if (g_str_has_suffix(lower, format->ending))
			return format;
	}
	return NULL;
}
