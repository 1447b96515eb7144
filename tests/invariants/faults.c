/* SPDX-License-Identifier: MIT */
#include "faults.h"

#include <string.h>

#include "profile/timeline.h"
#include "stacks.h"

const char *faults__of_text(const char *text)
{
	static const gunichar harmful[][2] = {{0x01, 0x1f},     {0x7f, 0x9f},     {0x061c, 0x061c},
					      {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069}};

	if (!g_utf8_validate(text, -1, NULL))
		return "text is not UTF-8";
	for (; *text; text = g_utf8_next_char(text)) {
		gunichar c = g_ascii_isprint(*text) ? 0 : g_utf8_get_char(text);

		for (size_t i = 0; c && i < G_N_ELEMENTS(harmful); i++) {
			if (c >= harmful[i][0] && c <= harmful[i][1])
				return "text has a control character";
		}
	}
	return NULL;
}

static const char *of_optional_text(const char *text)
{
	return text ? faults__of_text(text) : NULL;
}

const char *faults__of_function(const struct function *function)
{
	const struct module *module = function->module;

	return faults__of_text(function->name) ?: faults__of_text(function->file) ?: of_optional_text(function->path) ?: of_optional_text(function->source) ?: 
	       (module ? faults__of_text(module->name) ?: faults__of_text(module->path) ?: faults__of_text(module->build_id) : NULL);
}

static const char *of_names(const struct profile *profile)
{
	const char *fault = of_optional_text(profile->title) ?: of_optional_text(profile->host);

	for (uint32_t i = 0; !fault && i < profile->functions->len; i++)
		fault = faults__of_function(profile__function(profile, i));
	for (uint32_t i = 0; i < profile->label_sets->len; i++) {
		const struct label_set *set = profile__labels(profile, i);

		for (unsigned k = 0; !fault && k < set->count; k++)
			fault = faults__of_text(set->labels[k].key) ?: faults__of_text(set->labels[k].value);
	}
	return fault;
}

static const char *of_values(const struct profile *profile)
{
	g_autofree uint64_t *shared = g_new0(uint64_t, profile->nodes->len);
	uint64_t total = 0;

	for (uint32_t i = 0; i < profile->samples->len; i++) {
		const struct labelled_sample *sample = &g_array_index(profile->samples, struct labelled_sample, i);

		if (sample->node >= profile->nodes->len || sample->labels >= profile->label_sets->len)
			return "a share has no node or no labels";
		shared[sample->node] += sample->value;
	}
	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		const struct node *node = profile__node(profile, i);

		if ((node->parent != NO_NODE && node->parent >= i) || node->frame >= profile->frames->len)
			return "a node has no frame, or comes before its parent";
		if (profile__frame(profile, node->frame)->line < 0)
			return "a line is negative";
		if (profile->samples->len && shared[i] != node->self)
			return "a node's shares do not add up to its value";
		if (!g_uint64_checked_add(&total, total, node->self))
			return "the total overflows";
	}
	if (total > INT64_MAX / MAX(profile->period, 1))
		return "the total is too large for pprof";
	return total == profile->total ? NULL : "the nodes do not add up to the total";
}

static const char *of_timeline(const struct profile *profile)
{
	const struct timeline *timeline = profile->timeline;
	const char *fault = NULL;

	for (uint32_t i = 0; i < timeline->spans->len; i++) {
		const struct span *span = &g_array_index(timeline->spans, struct span, i);

		if (span->node >= profile->nodes->len || span->thread >= timeline->threads->len)
			return "a span has no node or no thread";
	}
	for (uint32_t i = 0; !fault && i < timeline->threads->len; i++) {
		const struct timeline_thread *thread = &g_array_index(timeline->threads, struct timeline_thread, i);

		fault = faults__of_text(thread->name) ?: faults__of_text(thread->process);
	}
	return fault;
}

const char *faults__of_profile(const struct profile *profile)
{
	return of_values(profile) ?: of_names(profile) ?: (profile->timeline ? of_timeline(profile) : NULL);
}

static bool is_same_text(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "") == 0;
}

const char *faults__through_pprof(const struct profile *profile)
{
	auto_free(profile) *read = stacks__through(profile, pprof__write);
	g_autofree char *before = stacks__describe(profile), *after = read ? stacks__describe(read) : NULL;

	if (!read)
		return "krait refuses its own pprof";
	if (read->sample_type != profile->sample_type || read->period != profile->period)
		return "pprof changes the measure or the period";
	if (read->start_ns != profile->start_ns || read->duration_ns != profile->duration_ns)
		return "pprof changes the time";
	if (!is_same_text(read->title, profile->title) || !is_same_text(read->host, profile->host))
		return "pprof changes the title or the host";
	return strcmp(before, after) == 0 ? NULL : "pprof changes a stack";
}

const char *faults__through_folded(const struct profile *profile)
{
	auto_free(profile) *read = stacks__through(profile, folded__write);

	if (!read)
		return profile->total ? "krait refuses its own folded text" : NULL;
	return read->total == profile->total ? NULL : "folded text changes the total";
}

const char *faults__of_counters(const struct counters *counters)
{
	uint64_t torn = counters->of[COUNT_samples_torn], reasons = 0;

#define X(name, meaning) reasons += counters->of[COUNT_##name];
	TEAR_COUNTERS(X)
	if (reasons != torn)
		return "the reasons for tears do not add up";
	reasons = 0;
	NATIVE_COUNTERS(X)
#undef X
	return reasons == counters->of[COUNT_samples_native_incomplete] ? NULL : "the reasons for gaps do not add up";
}
