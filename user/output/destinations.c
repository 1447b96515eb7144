/* SPDX-License-Identifier: MIT */
#include "output/destinations.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "format/format.h"
#include "profile/timeline.h"
#include "util/message.h"
#include "util/text.h"

struct destination {
	char *path;
	const struct format *format;
	struct output *output;
	const struct profile *profile;
};

struct destinations {
	unsigned count;
	struct destination all[];
};

static char *choices(const char *lead, bool endings, bool has_calls)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	GString *text = g_string_new(lead);

	for (const struct format *format = formats; format->name; format++) {
		if (has_calls || !format->needs_calls)
			g_ptr_array_add(words, (char *)(endings ? format->ending : format->name));
	}
	for (unsigned i = 0; i < words->len; i++)
		g_string_append_printf(text, "%s%s",
				       !i                   ? " "
				       : i + 1 < words->len ? ", "
							    : " or ",
				       (char *)words->pdata[i]);
	return g_string_free(text, FALSE);
}

/* Two recordings in one second do not overwrite each other. */
static char *default_path(const struct format *format)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *stem = g_date_time_format(now, "krait-%Y%m%d-%H%M%S");
	char *path = g_strconcat(stem, format->ending, NULL);

	for (int attempt = 2; access(path, F_OK) == 0; attempt++) {
		g_free(path);
		path = g_strdup_printf("%s-%d%s", stem, attempt, format->ending);
	}
	return path;
}

static int choose(struct destination *destination, const char *path, const struct format *forced, bool has_calls)
{
	g_autofree char *remedy = choices("use -f FORMAT, or end the name in", true, has_calls);

	if (!path && has_calls)
		path = "-";
	if (!path) {
		destination->format = forced ? forced : &formats[0];
		destination->path = default_path(destination->format);
		return 0;
	}
	destination->path = g_strdup(path);
	if (!*path)
		return fail("name a file, or - for stdout", "-o was given an empty name");
	if (forced)
		destination->format = forced;
	else
		destination->format = strcmp(path, "-") == 0 ? format__by_name(has_calls ? "text" : "folded")
							     : format__by_ending(path);
	if (destination->format && destination->format->needs_calls && !has_calls)
		return fail(remedy, "only `krait trace` writes the format %s", destination->format->name);
	return destination->format ? 0 : fail(remedy, "cannot tell the format of '%s' from its ending", path);
}

int destinations__refuse_clash(const struct destinations *destinations, const struct output *other)
{
	for (const struct destination *next = destinations->all; next < destinations->all + destinations->count;
	     next++) {
		if (next->output && next->output != other && output__is_same(next->output, other))
			return fail("give each output a file of its own", "two outputs would go to %s", next->path);
	}
	return 0;
}

static int open_all(struct destinations *destinations, const GPtrArray *paths, const char *format_name, bool has_calls)
{
	const struct format *forced = format_name ? format__by_name(format_name) : NULL;
	g_autofree char *remedy = choices("use", false, has_calls);

	if (format_name && !forced) {
		fail(remedy, "unknown format '%s'", format_name);
		return EXIT_WRONG_CALL;
	}
	for (unsigned i = 0; i < destinations->count; i++) {
		if (choose(&destinations->all[i], paths->len ? paths->pdata[i] : NULL, forced, has_calls))
			return EXIT_WRONG_CALL;
	}
	for (struct destination *next = destinations->all; next < destinations->all + destinations->count; next++) {
		next->output = output__open(next->path);
		if (!next->output)
			return EXIT_FAILED;
		if (destinations__refuse_clash(destinations, next->output))
			return EXIT_WRONG_CALL;
		if (next->format->is_binary && output__is_terminal(next->output)) {
			fail("redirect it, or name a file", "will not write %s, which is binary, to a terminal",
			     next->format->name);
			return EXIT_WRONG_CALL;
		}
	}
	return EXIT_OK;
}

static struct destinations *create(const GPtrArray *paths, const char *format_name, bool has_calls, int *status)
{
	unsigned count = MAX(paths->len, 1);
	struct destinations *destinations = g_malloc0(sizeof(*destinations) + count * sizeof(struct destination));

	destinations->count = count;
	*status = open_all(destinations, paths, format_name, has_calls);
	if (*status != EXIT_OK)
		g_clear_pointer(&destinations, destinations__free);
	return destinations;
}

struct destinations *destinations__open(const GPtrArray *paths, const char *format_name, int *status)
{
	return create(paths, format_name, false, status);
}

struct destinations *destinations__open_for_calls(const GPtrArray *paths, const char *format_name, int *status)
{
	return create(paths, format_name, true, status);
}

void destinations__free(struct destinations *destinations)
{
	for (unsigned i = 0; destinations && i < destinations->count; i++) {
		output__free(destinations->all[i].output);
		g_free(destinations->all[i].path);
	}
	g_free(destinations);
}

bool destinations__use_stdout(const struct destinations *destinations)
{
	for (unsigned i = 0; i < destinations->count; i++) {
		if (output__is_stdout(destinations->all[i].output))
			return true;
	}
	return false;
}

bool destinations__print_table(const struct destinations *destinations)
{
	for (unsigned i = 0; i < destinations->count; i++) {
		if (output__is_stdout(destinations->all[i].output) &&
		    destinations->all[i].format->write == table__write)
			return true;
	}
	return false;
}

bool destinations__have_files(const struct destinations *destinations)
{
	for (unsigned i = 0; i < destinations->count; i++) {
		if (output__is_file(destinations->all[i].output))
			return true;
	}
	return false;
}

bool destinations__need_timeline(const struct destinations *destinations)
{
	for (unsigned i = 0; i < destinations->count; i++) {
		if (destinations->all[i].format->needs_timeline)
			return true;
	}
	return false;
}

bool destinations__keep_labels(const struct destinations *destinations)
{
	for (unsigned i = 0; i < destinations->count; i++) {
		if (destinations->all[i].format->keeps_labels)
			return true;
	}
	return false;
}

int destinations__refuse_comparison(const struct destinations *destinations)
{
	for (unsigned i = 0; i < destinations->count; i++) {
		if (!destinations->all[i].format->shows_base)
			return fail("use html, text or folded", "the format %s cannot show a comparison",
				    destinations->all[i].format->name);
	}
	return 0;
}

static void warn_of_dropped(const struct destination *destination)
{
	const struct timeline *timeline = destination->profile->timeline;

	if (destination->format->needs_timeline && timeline && timeline->dropped)
		message("%s lacks %" PRIu64 " events, which the formats without a time order have; it holds at most %u",
			destination->path, timeline->dropped, MAX_SPANS);
}

static int write_profile(const void *content, FILE *stream)
{
	const struct destination *destination = content;

	return destination->format->write(destination->profile, stream);
}

int destinations__write(struct destinations *destinations, const struct profile *profile)
{
	int result = 0;

	for (struct destination *next = destinations->all; next < destinations->all + destinations->count; next++) {
		g_autofree char *name = text__from_string(next->path);

		next->profile = profile;
		if (output__write(next->output, write_profile, next))
			result = -1;
		else if (!output__is_stdout(next->output))
			fprintf(stderr, "wrote   %s\n", name);
		warn_of_dropped(next);
	}
	return result;
}

void destinations__print_formats(void)
{
	for (const struct format *format = formats; format->name; format++) {
		if (!format->needs_calls)
			printf("  %-11s %-17s %s\n", format->name, format->ending, format->description);
	}
}
