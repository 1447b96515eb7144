/* SPDX-License-Identifier: MIT */
/* Chrome's trace events, for Perfetto: a complete event for each slice, on a line of its own. */
#include <inttypes.h>

#include "format/format.h"
#include "format/json_text.h"
#include "profile/filter.h"
#include "profile/slices.h"
#include "util/clock.h"

struct writer {
	const struct profile *profile;
	FILE *stream;
	const struct timeline_thread *thread;
	const char *separator;
};

static void begin_event(struct writer *writer, char phase, const char *name)
{
	fprintf(writer->stream, "%s{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"name\":", writer->separator, phase,
		writer->thread->pid, writer->thread->tid);
	json_text__write_string(name, writer->stream);
	writer->separator = ",\n";
}

static void write_name(struct writer *writer, const char *what, const char *name)
{
	begin_event(writer, 'M', what);
	fputs(",\"args\":{\"name\":", writer->stream);
	json_text__write_string(name, writer->stream);
	fputs("}}", writer->stream);
}

static void begin_track(void *context, const struct timeline_thread *thread)
{
	struct writer *writer = context;
	g_autofree char *process = filter__qualify(writer->profile, thread->process);

	writer->thread = thread;
	write_name(writer, "process_name", process);
	write_name(writer, "thread_name", thread->name);
}

/*
 * The format's unit is the microsecond; without a period, one stands for a sample. Slices of samples often end
 * together, and with fractions a viewer that adds in floating point would not see them nest. Calls need the fractions.
 */
static void write_times(const struct writer *writer, const struct slice *slice)
{
	const struct profile *profile = writer->profile;
	uint64_t unit = profile->period ? NS_PER_US : 1, length = slice->end - slice->start;

	if (profile->timeline && profile->sample_type == SAMPLE_TYPE_TRACED)
		fprintf(writer->stream, ",\"ts\":%" PRIu64 ".%03" PRIu64 ",\"dur\":%" PRIu64 ".%03" PRIu64,
			slice->start / unit, slice->start % unit, length / unit, length % unit);
	else
		fprintf(writer->stream, ",\"ts\":%" PRIu64 ",\"dur\":%" PRIu64, slice->start / unit,
			slice->end / unit - slice->start / unit);
}

static void write_caller(const struct writer *writer, uint32_t node)
{
	g_autofree char *text = profile__frame_text(writer->profile, profile__node(writer->profile, node)->frame);

	fputs(",\"caller\":", writer->stream);
	json_text__write_string(text, writer->stream);
}

static void write_slice(void *context, const struct slice *slice)
{
	struct writer *writer = context;
	const struct function *function = profile__function_at(writer->profile, slice->node);
	uint32_t caller = profile__node(writer->profile, slice->node)->parent;

	begin_event(writer, 'X', function->name);
	write_times(writer, slice);
	fprintf(writer->stream, ",\"cat\":\"%s\",\"args\":{\"file\":", frame_kind__name(function->kind));
	json_text__write_string(function->file, writer->stream);
	if (caller != NO_NODE && profile__function_at(writer->profile, caller)->kind != KIND_PROCESS)
		write_caller(writer, caller);
	fputs("}}", writer->stream);
}

int trace_events__write(const struct profile *profile, FILE *stream)
{
	static const struct slice_visitor visitor = {.begin_track = begin_track, .slice = write_slice};
	struct writer writer = {.profile = profile, .stream = stream, .separator = "\n"};

	fputs("{\"traceEvents\":[", stream);
	slices__visit(profile, &visitor, &writer);
	fputs("\n],\n", stream);
	json_text__write_other_data(profile, stream);
	fputs("}\n", stream);
	return 0;
}
