/* SPDX-License-Identifier: MIT */
#include "agent/metrics.h"

#include <string.h>
#include <unistd.h>

#include "proc/procfs.h"
#include "util/clock.h"
#include "util/counter_names.h"

enum metric_type {
	COUNTER,
	GAUGE,
};

/* Returns where the word "_ns" is in a key, or NULL. */
static const char *find_ns(const char *key)
{
	return g_str_has_suffix(key, "_ns") ? key + strlen(key) - strlen("_ns") : strstr(key, "_ns_");
}

/* Prometheus wants seconds, and "_total" on what only grows. Returns the name that it has there. */
static char *describe(GString *text, const char *key, enum metric_type type, const char *meaning)
{
	const char *ns = find_ns(key), *total = type == COUNTER ? "_total" : "";
	char *name = ns ? g_strdup_printf("krait_%.*s%s_seconds%s", (int)(ns - key), key, ns + strlen("_ns"), total)
			: g_strconcat("krait_", key, total, NULL);

	g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", name, meaning, name,
			       type == COUNTER ? "counter" : "gauge");
	return name;
}

static void add(GString *text, const char *key, enum metric_type type, const char *meaning, uint64_t value)
{
	g_autofree char *name = describe(text, key, type, meaning);

	if (find_ns(key))
		g_string_append_printf(text, "%s %" G_GUINT64_FORMAT ".%09" G_GUINT64_FORMAT "\n", name,
				       value / NS_PER_SECOND, value % NS_PER_SECOND);
	else
		g_string_append_printf(text, "%s %" G_GUINT64_FORMAT "\n", name, value);
}

static const struct {
	const char *key;
	enum metric_type type;
	const char *meaning;
	size_t offset;
} push_metrics[] = {
#define X(name, meaning) {"push_" #name, COUNTER, meaning, offsetof(struct push_counters, name)},
	PUSH_COUNTERS(X)
#undef X
#define X(name, meaning) {"push_" #name, GAUGE, meaning, offsetof(struct push_counters, name)},
		PUSH_GAUGES(X)
#undef X
};

/* Of the agent's own metrics and those of sending, which add up the values of profiles. */
static char *meaning_in(enum sample_type sample_type, const char *key, const char *meaning)
{
	return g_strconcat(meaning, sample_type != SAMPLE_TYPE_CPU && strstr(key, "samples") ? ", in microseconds" : "",
			   NULL);
}

static void add_own(GString *text, const char *key, const char *meaning, enum sample_type sample_type, uint64_t value)
{
	g_autofree char *whole = meaning_in(sample_type, key, meaning);

	add(text, key, COUNTER, whole, value);
}

static void add_push(GString *text, struct push *push, enum sample_type sample_type)
{
	struct push_counters counters[RECEIVER_COUNT];
	enum receiver used[RECEIVER_COUNT];
	unsigned count = 0;

	for (enum receiver receiver = 0; receiver < RECEIVER_COUNT; receiver++) {
		if (push__counters(push, receiver, &counters[count]))
			used[count++] = receiver;
	}
	for (size_t i = 0; count && i < G_N_ELEMENTS(push_metrics); i++) {
		g_autofree char *meaning = meaning_in(sample_type, push_metrics[i].key, push_metrics[i].meaning);
		g_autofree char *name = describe(text, push_metrics[i].key, push_metrics[i].type, meaning);

		for (unsigned j = 0; j < count; j++)
			g_string_append_printf(text, "%s{receiver=\"%s\"} %" G_GUINT64_FORMAT "\n", name,
					       receiver__name(used[j]),
					       G_STRUCT_MEMBER(uint64_t, &counters[j], push_metrics[i].offset));
	}
}

GBytes *metrics__render(const struct agent_stats *stats, struct push *push, enum sample_type sample_type)
{
	GString *text = g_string_new(NULL);

	for (int i = 0; i < COUNTER_COUNT; i++)
		add(text, counter__name(i), g_str_has_suffix(counter__name(i), "_bytes") ? GAUGE : COUNTER,
		    counter__meaning(i), stats->sampling[i]);
#define X(name, meaning) add_own(text, #name, meaning, sample_type, stats->name);
	AGENT_COUNTERS(X)
#undef X
#define X(name, meaning) add(text, #name, GAUGE, meaning, stats->name);
	AGENT_GAUGES(X)
#undef X
	add_push(text, push, sample_type);
	add(text, "resident_memory_bytes", GAUGE, "memory of the agent's process",
	    (uint64_t)MAX(procfs__status(getpid(), "VmRSS"), 0) << 10);
	return g_string_free_to_bytes(text);
}
