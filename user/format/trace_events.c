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
	/* There can be millions of events, so the members that depend only on the node are encoded once for each. */
	char **members;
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

static char *encode_members(const struct profile *profile, uint32_t node)
{
	const struct function *function = profile__function_at(profile, node);
	uint32_t parent = profile__node(profile, node)->parent;
	bool has_caller = parent != NO_NODE && profile__function_at(profile, parent)->kind != KIND_PROCESS;
	g_autofree char *caller =
		has_caller ? profile__frame_text(profile, profile__node(profile, parent)->frame) : NULL;
	json_auto_t *members =
		json_pack("{ss ss s{ss ss*}}", "name", function->name, "cat", frame_kind__name(function->kind), "args",
			  "file", function->file, "caller", caller);

	return json_dumps(members, JSON_COMPACT | JSON_EMBED);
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
	char **members = &writer->members[slice->node];

	*members = *members ?: encode_members(profile, slice->node);
	begin_event(writer, 'X');
	if (profile->timeline && profile__type(profile)->has_exact_spans)
		fprintf(writer->stream, "\"ts\":%" PRIu64 ".%03" PRIu64 ",\"dur\":%" PRIu64 ".%03" PRIu64 ",%s}",
			slice->start / step, slice->start % step, length / step, length % step, *members);
	else
		fprintf(writer->stream, "\"ts\":%" PRIu64 ",\"dur\":%" PRIu64 ",%s}", slice->start / step,
			slice->end / step - slice->start / step, *members);
}

void trace_events__write(const struct profile *profile, FILE *stream)
{
	g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(g_free);
	struct writer writer = {.profile = profile, .stream = stream, .separator = "\n"};

	g_ptr_array_set_size(members, (int)profile->nodes->len);
	writer.members = (char **)members->pdata;
	fputs("{\"traceEvents\":[", stream);
	slices__visit(profile, &(struct slice_visitor){.begin_track = begin_track, .slice = write_slice}, &writer);
	fputs("\n],\n", stream);
	json__write_other_data(stream, profile);
}
