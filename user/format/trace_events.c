/* SPDX-License-Identifier: MIT */
/* Chrome's trace events, for Perfetto: a complete event for each slice, on a line of its own. */
#include <inttypes.h>

#include "format/format.h"
#include "format/json.h"
#include "profile/filter.h"
#include "profile/slices.h"

struct writer {
	const struct profile *profile;
	FILE *stream;
	const struct timeline_thread *thread;
	const char *separator;
	GHashTable *encoded;    /* JSON strings by the address of their text, since there can be millions of events */
	GPtrArray *frame_texts; /* by frame; NULL until it is used */
};

static void begin_event(struct writer *writer, char phase)
{
	fprintf(writer->stream, "%s{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,", writer->separator, phase,
		writer->thread->pid, writer->thread->tid);
	writer->separator = ",\n";
}

static void write_name(struct writer *writer, const char *what, const char *name)
{
	begin_event(writer, 'M');
	json__write(writer->stream, "", json_pack("{ss s{ss}}", "name", what, "args", "name", name),
		    JSON_COMPACT | JSON_EMBED, "}");
}

static void begin_track(void *context, const struct timeline_thread *thread)
{
	struct writer *writer = context;
	g_autofree char *process = filter__qualify(writer->profile, thread->process);

	writer->thread = thread;
	write_name(writer, "process_name", process);
	write_name(writer, "thread_name", thread->name);
}

static const char *encode(struct writer *writer, const char *text)
{
	char *encoded = g_hash_table_lookup(writer->encoded, text);
	json_auto_t *string = encoded ? NULL : json_string(text);

	if (!encoded)
		g_hash_table_insert(writer->encoded, (void *)text, encoded = json_dumps(string, JSON_ENCODE_ANY));
	return encoded;
}

static void write_caller(struct writer *writer, uint32_t frame)
{
	void **text = &writer->frame_texts->pdata[frame];

	*text = *text ?: profile__frame_text(writer->profile, frame);
	fprintf(writer->stream, ",\"caller\":%s", encode(writer, *text));
}

/*
 * The format counts microseconds, or samples if the period is unknown. Only traced calls get fractions: sampled slices
 * often end together, and a viewer that adds fractions in floating point would not see them nest.
 */
static void write_slice(void *context, const struct slice *slice)
{
	struct writer *writer = context;
	const struct profile *profile = writer->profile;
	uint64_t step = profile->period ? profile__type(profile)->unit->step : 1, length = slice->end - slice->start;
	const struct function *function = profile__function_at(profile, slice->node);
	uint32_t caller = profile__node(profile, slice->node)->parent;

	begin_event(writer, 'X');
	if (profile->timeline && profile__type(profile)->has_exact_spans)
		fprintf(writer->stream, "\"ts\":%" PRIu64 ".%03" PRIu64 ",\"dur\":%" PRIu64 ".%03" PRIu64,
			slice->start / step, slice->start % step, length / step, length % step);
	else
		fprintf(writer->stream, "\"ts\":%" PRIu64 ",\"dur\":%" PRIu64, slice->start / step,
			slice->end / step - slice->start / step);
	fprintf(writer->stream, ",\"name\":%s,\"cat\":\"%s\",\"args\":{\"file\":%s", encode(writer, function->name),
		frame_kind__name(function->kind), encode(writer, function->file));
	if (caller != NO_NODE && profile__function_at(profile, caller)->kind != KIND_PROCESS)
		write_caller(writer, profile__node(profile, caller)->frame);
	fputs("}}", writer->stream);
}

void trace_events__write(const struct profile *profile, FILE *stream)
{
	g_autoptr(GHashTable) encoded = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
	struct writer writer = {profile, stream, .separator = "\n", .encoded = encoded, .frame_texts = texts};

	g_ptr_array_set_size(texts, (int)profile->frames->len);
	fputs("{\"traceEvents\":[", stream);
	slices__visit(profile, &(struct slice_visitor){.begin_track = begin_track, .slice = write_slice}, &writer);
	fputs("\n],\n", stream);
	json__write_other_data(stream, profile);
}
