/* SPDX-License-Identifier: MIT */
/* A trace's functions, as JSON. */
#include "format/format.h"
#include "format/json.h"
#include "profile/calls.h"

static json_t *callers_of(const struct profile *profile, const struct called_function *function)
{
	json_t *list = json_array();

	for (unsigned i = 0; i < function->callers->len; i++) {
		const struct caller *caller = &g_array_index(function->callers, struct caller, i);
		const struct frame *frame = profile__frame(profile, caller->frame);
		const struct function *known = profile__function(profile, frame->function);

		json_array_append_new(list,
				      json_pack("{ss ss si ss sI sI}", "name", known->name, "file", known->file, "line",
						frame->line, "kind", frame_kind__name(known->kind), "calls",
						(json_int_t)caller->calls, "total_ns", (json_int_t)caller->total_ns));
	}
	return list;
}

static json_t *histogram_of(const struct called_function *function)
{
	json_t *list = json_array();

	for (unsigned i = 0; i < function->histogram->len; i++) {
		const struct latency_bucket *bucket = &g_array_index(function->histogram, struct latency_bucket, i);

		json_array_append_new(list, json_pack("{sI sI sI}", "from_ns", (json_int_t)bucket->from_ns, "to_ns",
						      (json_int_t)bucket->to_ns, "count", (json_int_t)bucket->count));
	}
	return list;
}

static json_t *quantile_of(const struct called_function *function, double fraction)
{
	return function->histogram->len ? json_integer((json_int_t)called_function__quantile_ns(function, fraction))
					: json_null();
}

static json_t *row_of(const struct profile *profile, const struct called_function *function)
{
	const struct frame *frame = profile__frame(profile, function->frame);

	return json_pack("{ss ss si sI sI sI so so sI sI sI so so}", "name",
			 profile__function(profile, frame->function)->name, "file", function->path, "line", frame->line,
			 "calls", (json_int_t)function->calls, "total_ns", (json_int_t)function->total_ns, "self_ns",
			 (json_int_t)function->self_ns, "p50_ns", quantile_of(function, 0.5), "p99_ns",
			 quantile_of(function, 0.99), "exceptions", (json_int_t)function->exceptions, "resumes",
			 (json_int_t)function->resumes, "unfinished", (json_int_t)function->unfinished, "callers",
			 callers_of(profile, function), "histogram", histogram_of(function));
}

void calls_json__write(const struct profile *profile, FILE *stream)
{
	const struct calls *calls = profile->calls;
	json_t *functions = json_array();
	json_t *whole =
		json_pack("{ss sI sI so}", "title", profile->title, "duration_ns", (json_int_t)profile->duration_ns,
			  "probe_cost_ns", (json_int_t)calls__probe_cost_ns(calls), "functions", functions);

	for (unsigned i = 0; i < calls->functions->len; i++)
		json_array_append_new(functions,
				      row_of(profile, &g_array_index(calls->functions, struct called_function, i)));
	json__write(stream, "", json__add_filter(whole, profile), JSON_INDENT(1), "\n");
}
