/* SPDX-License-Identifier: MIT */
#include "output/destinations.h"

#include <inttypes.h>
#include <unistd.h>

#include "format/html.h"
#include "profile/timeline.h"
#include "util/error.h"
#include "util/message.h"
#include "util/text.h"

/* Returns `lead`, followed by the names or the endings of the formats as "a, b or c". */
static char *list_formats(const char *lead, bool endings, bool has_calls)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new_null_terminated(0, NULL, TRUE);
	g_autofree char *others = NULL;
	const char *last;

	for (const struct format *format = formats; format->name; format++) {
		if (has_calls || !format->needs_calls)
			g_ptr_array_add(words, (char *)(endings ? format->ending : format->name));
	}
	last = g_ptr_array_steal_index(words, words->len - 1);
	others = g_strjoinv(", ", (char **)words->pdata);
	return g_strdup_printf("%s %s or %s", lead, others, last);
}

/* A number is appended if necessary, so that two recordings in one second do not overwrite each other. */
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

/* `path` is NULL for the default file, and `name` is NULL without -f. */
static const struct format *choose_format(const char *path, const char *name, bool has_calls, GError **error)
{
	g_autofree char *names = list_formats("use", false, has_calls);
	g_autofree char *endings = list_formats("use -f FORMAT, or end the name in", true, has_calls);
	const struct format *format = path ? format__by_ending(path) : &formats[0];

	if (name || g_strcmp0(path, "-") == 0)
		format = format__by_name(name ?: has_calls ? "text" : "folded");
	if (name && !format)
		error__set_code(error, EINVAL, names, "unknown format '%s'", name);
	else if (path && !*path)
		error__set_code(error, EINVAL, "name a file, or - for stdout", "-o was given an empty name");
	else if (!format)
		error__set_code(error, EINVAL, endings, "cannot tell the format of '%s' from its ending", path);
	else if (format->needs_calls && !has_calls)
		error__set_code(error, EINVAL, endings, "only `krait trace` writes the format %s", format->name);
	else
		return format;
	return NULL;
}

bool destinations__check_distinct(const struct destinations *destinations, const struct output *other, GError **error)
{
	for (unsigned i = 0; i < destinations->count; i++) {
		const struct output *output = destinations->all[i].output;

		if (output && output != other && output__is_same(output, other))
			return error__set_code(error, EINVAL, "give each output a file of its own",
					       "two outputs would go to %s", output->path);
	}
	return true;
}

bool destinations__check_page(const struct destinations *destinations, GError **error)
{
	return destinations->have_page || error__set_code(error, EINVAL, "add an output such as -o profile.html",
							  "--embed-source is only for the format html");
}

static bool open_one(struct destinations *destinations, struct destination *one, const char *path, GError **error)
{
	g_autofree char *made = path ? NULL : default_path(one->format);

	one->output = output__open(path ?: made, error);
	if (!one->output || !destinations__check_distinct(destinations, one->output, error))
		return false;
	destinations->use_stdout |= one->output->is_stdout;
	destinations->print_table |= one->output->is_stdout && one->format->write == table__write;
	destinations->have_files |= one->output->is_file;
	destinations->have_page |= one->format->write == html__write;
	destinations->need_timeline |= one->format->needs_timeline;
	destinations->keep_labels |= one->format->keeps_labels;
	return !one->format->is_binary || !isatty(one->output->fd) ||
	       error__set_code(error, EINVAL, "redirect it, or name a file",
			       "will not write %s, which is binary, to a terminal", one->format->name);
}

struct destinations *destinations__open(const GPtrArray *paths, const char *format_name, bool has_calls, GError **error)
{
	const char *fallback = has_calls ? "-" : NULL, **names = paths->len ? (const char **)paths->pdata : &fallback;
	unsigned count = MAX(paths->len, 1);
	struct destinations *destinations = g_malloc0(sizeof(*destinations) + count * sizeof(struct destination));
	bool is_open = true;

	destinations->count = count;
	/* Opening a FIFO waits for its reader, so mistakes in the options are found first. */
	for (unsigned i = 0; is_open && i < count; i++)
		is_open = (destinations->all[i].format = choose_format(names[i], format_name, has_calls, error));
	for (unsigned i = 0; is_open && i < count; i++)
		is_open = open_one(destinations, &destinations->all[i], names[i], error);
	if (!is_open)
		g_clear_pointer(&destinations, destinations__free);
	return destinations;
}

void destinations__free(struct destinations *destinations)
{
	for (unsigned i = 0; destinations && i < destinations->count; i++)
		output__free(destinations->all[i].output);
	g_free(destinations);
}

static void write_profile(const void *content, FILE *stream)
{
	const struct destination *one = content;

	if (one->format->write == html__write)
		html__write_with_source(one->profile, one->excerpts, stream);
	else
		one->format->write(one->profile, stream);
}

bool destinations__write(struct destinations *destinations, const struct profile *profile)
{
	auto_free(excerpts) *excerpts = destinations->sources ? excerpts__new(profile, destinations->sources) : NULL;
	g_autofree char *embedded = excerpts ? excerpts__describe(excerpts) : NULL;
	bool wrote_all = true;

	fputs(embedded ?: "", stderr);
	for (struct destination *one = destinations->all; one < destinations->all + destinations->count; one++) {
		g_autofree char *name = text__from_string(one->output->path);
		auto_free(profile) *view = format__view(one->format, profile, destinations->all_frames);
		g_autoptr(GError) error = NULL;

		one->profile = view ?: profile;
		one->excerpts = excerpts;
		if (!output__write(one->output, write_profile, one, &error))
			error__print(error);
		else if (!one->output->is_stdout)
			fprintf(stderr, "wrote   %s\n", name);
		wrote_all &= !error;
		if (one->format->needs_timeline && profile->timeline && profile->timeline->dropped)
			message("%s lacks %" PRIu64
				" events, which the formats without a time order have; it holds at most %u",
				name, profile->timeline->dropped, MAX_SPANS);
	}
	return wrote_all;
}
