/* SPDX-License-Identifier: MIT */
/* speedscope's own format: for each track, the events of functions opening and closing. */
#include <inttypes.h>

#include "format/format.h"
#include "format/json.h"
#include "profile/filter.h"
#include "profile/slices.h"

/* The format requires this identifier. Nothing is fetched from it. */
#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

struct writer {
	const struct profile *profile;
	FILE *stream;
	GArray *open; /* slices, outermost first */
	const char *separator;
	uint64_t reached;
	uint64_t busy;
	unsigned tracks;
	/* speedscope shows one track at a time, and is told to open the busiest. */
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
		writer->profile->period ? profile__type(writer->profile)->unit->name : "none");
	json__write(writer->stream, "", json_string(qualified), 0, ",\"startValue\":0,\"events\":[");
	writer->separator = "\n";
	writer->reached = writer->busy = 0;
}

/* speedscope refuses a file in which time runs backwards, as it would if two calls overlapped without nesting. */
static void write_event(struct writer *writer, char type, const struct slice *slice, uint64_t at)
{
	const struct node *node = profile__node(writer->profile, slice->node);

	writer->reached = MAX(writer->reached, at);
	fprintf(writer->stream, "%s{\"type\":\"%c\",\"frame\":%u,\"at\":%" PRIu64 "}", writer->separator, type,
		profile__frame(writer->profile, node->frame)->function, writer->reached);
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

void speedscope__write(const struct profile *profile, FILE *stream)
{
	g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(struct slice));
	struct writer writer = {.profile = profile, .stream = stream, .open = open};

	json__write(stream, "{\"$schema\":\"" SCHEMA "\",\"exporter\":\"krait\",\"name\":", json_string(profile->title),
		    0, ",\n\"shared\":{\"frames\":[");
	for (uint32_t i = 0; i < profile->functions->len; i++) {
		const struct function *function = profile__function(profile, i);
		g_autofree char *name = function__name(function);
		json_t *frame = json_pack("{ss ss*}", "name", name, "file", *function->file ? function->file : NULL);

		json__write(stream, i ? ",\n" : "\n", frame, JSON_COMPACT, "");
	}
	fputs("\n]},\n\"profiles\":[", stream);
	slices__visit(profile, &(struct slice_visitor){begin_track, write_slice, end_track}, &writer);
	fprintf(stream, "\n],\n\"activeProfileIndex\":%u,", writer.busiest_track);
	json__write_other_data(stream, profile);
}
