/* SPDX-License-Identifier: MIT */
#include "format/format.h"

#include <string.h>

#include "profile/unnamed.h"

const struct format formats[] = {
	{"html", ".html", "a flame graph in one self-contained page", html__write, .shows_base = true},
	{"folded", ".folded", "a line per stack, with its number of samples", folded__write, .shows_base = true},
	{"pprof", ".pb.gz", "for `go tool pprof` and profiling servers", pprof__write, .is_binary = true,
	 .keeps_labels = true, .keeps_addresses = true},
	{"speedscope", ".speedscope.json", "each thread in time order, for speedscope", speedscope__write,
	 .needs_timeline = true},
	{"trace", ".trace.json", "each thread in time order, as Chrome trace events for Perfetto", trace_events__write,
	 .needs_timeline = true},
	{"text", ".txt", "a table of functions by self and total time", table__write, .shows_base = true},
	{"json", ".json", "that table with all callers and histograms, as JSON", calls_json__write,
	 .needs_calls = true},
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
	const struct format *best = NULL;

	for (const struct format *format = formats; format->name; format++) {
		if (g_str_has_suffix(lower, format->ending) && (!best || strlen(format->ending) > strlen(best->ending)))
			best = format;
	}
	return best;
}

struct profile *format__view(const struct format *format, const struct profile *profile, bool all_frames)
{
	return all_frames || format->keeps_addresses ? NULL : unnamed__fold(profile);
}

struct buffer {
	GString *bytes; /* NULL once the limit is passed */
	size_t limit;
};

static ssize_t append(void *context, const char *bytes, size_t size)
{
	struct buffer *buffer = context;

	if (buffer->bytes && size > buffer->limit - buffer->bytes->len)
		g_string_free(g_steal_pointer(&buffer->bytes), TRUE);
	if (!buffer->bytes)
		return 0;
	g_string_append_len(buffer->bytes, bytes, (gssize)size);
	return (ssize_t)size;
}

GBytes *format__encode(const struct profile *profile, format_writer *write, size_t limit)
{
	struct buffer buffer = {.bytes = g_string_new(NULL), .limit = limit};
	FILE *stream = fopencookie(&buffer, "w", (cookie_io_functions_t){.write = append});

	if (!stream)
		g_error("out of memory");
	write(profile, stream);
	fclose(stream);
	return buffer.bytes ? g_string_free_to_bytes(buffer.bytes) : NULL;
}
