/* SPDX-License-Identifier: MIT */
/* speedscope's own format: for each track, the events of functions opening and closing. */
#include <inttypes.h>

#include "format/format.h"
#include "format/json_text.h"
#include "profile/filter.h"
#include "profile/slices.h"

/* An identifier, which the format demands. Nothing is fetched from it. */
#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

struct writer {
	const struct profile *profile;
	FILE *stream;
	GArray *open; /* slices, outermost first */
	const char *separator;
	uint64_t reached;
	uint64_t busy;
	unsigned tracks;
	/* speedscope shows one track at a time, and starts with this one. */
	unsigned busiest_track;
	uint64_t most_busy;
};

static void begin_track(void *context, const struct timeline_thread *thread)
{
	struct writer *writer = context;
	g_autofree char *name = writer->profile->timeline
					? g_strdup_printf("%s, pid %u, thread %u (%s)", thread->process, thread->pid,
							  thread->tid, thread->name)
					: g_strdup_printf("%s: %s", thread->process, thread->name);
	g_autofree char *qualified = filter__qualify(writer->profile, name);

	fprintf(writer->stream, "%s\n{\"type\":\"evented\",\"unit\":\"%s\",\"name\":", writer->tracks ? "," : "",
		writer->profile->period ? "nanoseconds" : "none");
	json_text__write_string(qualified, writer->stream);
	fputs(",\"startValue\":0,\"events\":[", writer->stream);
	writer->separator = "\n";
	writer->reached = writer->busy = 0;
}

/* speedscope refuses a file in which time runs backwards, as it would if two calls overlapped without nesting. */
static void write_event(struct writer *writer, char type, const struct slice *slice, uint64_t at)
{
	const struct profile *profile = writer->profile;

	writer->reached = MAX(writer->reached, at);
	fprintf(writer->stream, "%s{\"type\":\"%c\",\"frame\":%u,\"at\":%" PRIu64 "}", writer->separator, type,
		profile__frame(profile, profile__node(profile, slice->node)->frame)->function, writer->reached);
	writer->separator = ",\n";
}

static void close_to(struct writer *writer, uint32_t depth)
{
	for (; writer->open->len > depth; g_array_set_size(writer->open, writer->open->len - 1)) {
		const struct slice *slice = &g_array_index(writer->open, struct slice, writer->open->len - 1);

		write_event(writer, 'C', slice, slice->end);
	}
}

static void write_slice(void *context, const struct slice *slice)
{
	struct writer *writer = context;

	close_to(writer, slice->depth);
	write_event(writer, 'O', slice, slice->start);
	g_array_append_vals(writer->open, slice, 1);
	if (!slice->depth)
		writer->busy += slice->end - slice->start;
}

static void end_track(void *context)
{
	struct writer *writer = context;

	close_to(writer, 0);
	fprintf(writer->stream, "\n],\"endValue\":%" PRIu64 "}", writer->reached);
	if (writer->busy > writer->most_busy) {
		writer->most_busy = writer->busy;
		writer->busiest_track = writer->tracks;
	}
	writer->tracks++;
}

static void write_functions(const struct profile *profile, FILE *stream)
{
	for (uint32_t i = 0; i < profile->functions->len; i++) {
		const struct function *function = profile__function(profile, i);
		g_autofree char *name = *function->file ? g_strdup(function->name) : function__text(function, 0);

		fputs(i ? ",\n{\"name\":" : "\n{\"name\":", stream);
		json_text__write_string(name, stream);
		if (*function->file) {
			fputs(",\"file\":", stream);
			json_text__write_string(function->file, stream);
		}
		fputc('}', stream);
	}
}

int speedscope__write(const struct profile *profile, FILE *stream)
{
	static const struct slice_visitor visitor = {
		.begin_track = begin_track, .slice = write_slice, .end_track = end_track};
	g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(struct slice));
	struct writer writer = {.profile = profile, .stream = stream, .open = open};

	fputs("{\"$schema\":\"" SCHEMA "\",\"exporter\":\"krait\",\"name\":", stream);
	json_text__write_string(profile->title, stream);
	fputs(",\n\"shared\":{\"frames\":[", stream);
	write_functions(profile, stream);
	fputs("\n]},\n\"profiles\":[", stream);
	slices__visit(profile, &visitor, &writer);
	fprintf(stream, "\n],\n\"activeProfileIndex\":%u,", writer.busiest_track);
	json_text__write_other_data(profile, stream);
	fputs("}\n", stream);
	return 0;
}
