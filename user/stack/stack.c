/* SPDX-License-Identifier: MIT */
#include "stack/stack.h"

static void add_marker(GArray *frames, const char *marker)
{
	struct named_frame frame = {.function = {.kind = KIND_MARKER, .name = marker, .file = ""}};

	g_array_append_val(frames, frame);
}

static bool add_python(GArray *frames, const struct python_frame *raw, const struct code_cache *codes)
{
	const struct code *code = code_cache__get(codes, raw->code);
	struct named_frame frame;

	if (!code || !code->name) {
		add_marker(frames, MARKER_UNNAMED);
		return false;
	}
	frame.function = (struct function){.kind = KIND_PYTHON, .name = code->name, .file = code->file};
	frame.line = code->lines ? line_table__lookup(code->lines, raw->offset) : 0;
	g_array_append_val(frames, frame);
	return true;
}

bool stack__name(const struct sample_record *sample, const struct code_cache *codes, GArray *frames)
{
	bool all_named = true;

	/* A marker stands where the missing frames would be: outside those that were read. */
	if (sample__is_torn(sample))
		add_marker(frames, MARKER_TORN);
	else if (sample->python_end == CHAIN_TRUNCATED)
		add_marker(frames, MARKER_TRUNCATED);
	else if (!sample->python_depth)
		add_marker(frames, MARKER_NO_PYTHON);

	for (unsigned i = sample->python_depth; i-- > 0;)
		all_named &= add_python(frames, &sample__python(sample)[i], codes);
	return all_named;
}
