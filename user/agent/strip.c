/* SPDX-License-Identifier: MIT */
#include "agent/strip.h"

#include <string.h>

#include "util/clock.h"

#define INTERVALS 240
#define MAX_LAYERS 6
#define MAX_SERVICES 200

/* Rounding can put a window's end after the next one's start, so a bar's range stops this far short of its end. */
#define MARGIN_MS 2

/* Windows that are closer than this count as adjacent, since the wall clock drifts against their durations. */
#define MIN_GAP_MS 1000

/* An agent that keeps failing leaves any number of gaps. After this many bars, only `covered` shows them. */
#define MAX_SPLIT_BARS 1000

/* The page's times are whole seconds, so a range may miss the edge of a window by this much. */
#define MIN_OVERLAP_MS 1000

static uint64_t start_ms_of(const struct archive_window *window)
{
	return window->start_ns / NS_PER_MS;
}

static uint64_t end_ms_of(const struct archive_window *window)
{
	return start_ms_of(window) + MAX(window->duration_ns / NS_PER_MS, MARGIN_MS + 1) - MARGIN_MS;
}

/* A sliver of a window does not count, unless it is a third of the window or of the range. */
static bool overlaps(const struct archive_window *window, const struct history_query *query)
{
	uint64_t start_ms = start_ms_of(window), end_ms = end_ms_of(window);
	uint64_t since_ms = MAX(start_ms, query->since_ms), until_ms = MIN(end_ms, query->until_ms);
	uint64_t shorter_ms = MIN(end_ms - start_ms, query->until_ms - query->since_ms);

	return since_ms < until_ms && until_ms - since_ms >= MIN(MIN_OVERLAP_MS, shorter_ms / 3);
}

static uint64_t total_of(GHashTable *totals, const char *service)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(totals, service));
}

/* Adds the window's nanoseconds to `totals`, by service, and returns their sum. */
static uint64_t add_services(GHashTable *totals, const struct archive_window *window)
{
	uint64_t sum_ns = 0;

	for (const struct service_total *time = window->services; time < window->services + window->count; time++) {
		g_hash_table_insert(totals, (void *)time->service,
				    GSIZE_TO_POINTER(total_of(totals, time->service) + time->value));
		sum_ns += time->value;
	}
	return sum_ns;
}

static int busiest_first(const void *a, const void *b, void *totals)
{
	uint64_t left = total_of(totals, a), right = total_of(totals, b);

	return left == right ? strcmp(a, b) : (left < right) - (left > right);
}

static json_t *milliseconds(uint64_t ns)
{
	return json_real((double)ns / NS_PER_MS);
}

static json_t *time_or_null(uint64_t time_ms)
{
	return time_ms ? json_integer((json_int_t)time_ms) : json_null();
}

/* A bar sums the windows from `*at` on that start in the same interval of `step_ms`. Advances `*at` past them. */
static json_t *next_bar(const GPtrArray *windows, unsigned *at, uint64_t step_ms, bool ends_at_gap,
			const json_t *layers)
{
	g_autoptr(GHashTable) totals = g_hash_table_new(g_str_hash, g_str_equal);
	uint64_t since_ms = start_ms_of(windows->pdata[*at]);
	uint64_t until_ms = since_ms, covered_ns = 0, cpu_ns = 0;
	json_t *parts = json_array();

	for (; *at < windows->len; ++*at) {
		const struct archive_window *window = windows->pdata[*at];
		uint64_t start_ms = start_ms_of(window);

		if (start_ms / step_ms != since_ms / step_ms || (ends_at_gap && start_ms >= until_ms + MIN_GAP_MS))
			break;
		until_ms = MAX(until_ms, end_ms_of(window));
		covered_ns += window->duration_ns;
		cpu_ns += add_services(totals, window);
	}
	for (size_t i = 0; i < json_array_size(layers); i++)
		json_array_append_new(parts,
				      milliseconds(total_of(totals, json_string_value(json_array_get(layers, i)))));
	return json_pack("{sI sI so so so}", "since", (json_int_t)since_ms, "until", (json_int_t)until_ms, "covered",
			 milliseconds(covered_ns), "cpu", milliseconds(cpu_ns), "layers", parts);
}

json_t *strip__to_json(const GPtrArray *windows, const struct history_query *query)
{
	g_autoptr(GHashTable) totals = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) shown = g_ptr_array_new();
	g_autoptr(GList) names = NULL;
	json_t *services = json_array(), *layers = json_array(), *bars = json_array();
	uint64_t step_ms = (query->until_ms - query->since_ms) / INTERVALS + 1, previous_ms = 0, next_ms = 0;
	int damaged = 0, of_other_mode = 0;

	for (unsigned i = 0; i < windows->len; i++) {
		struct archive_window *window = windows->pdata[i];

		if (!window) {
			damaged++;
		} else if (window->sample_type != query->sample_type) {
			of_other_mode += overlaps(window, query);
		} else if (overlaps(window, query)) {
			g_ptr_array_add(shown, window);
			add_services(totals, window);
		} else if (start_ms_of(window) < query->since_ms) {
			previous_ms = end_ms_of(window);
		} else if (!next_ms) {
			next_ms = start_ms_of(window);
		}
	}
	names = g_list_sort_with_data(g_hash_table_get_keys(totals), busiest_first, totals);
	if (query->service)
		json_array_append_new(layers, json_string(query->service));
	for (const GList *name = names; name && json_array_size(services) < MAX_SERVICES; name = name->next) {
		json_array_append_new(services, json_pack("{ss so}", "name", name->data, "cpu",
							  milliseconds(total_of(totals, name->data))));
		if (!query->service && json_array_size(layers) < MAX_LAYERS)
			json_array_append_new(layers, json_string(name->data));
	}
	for (unsigned at = 0; at < shown->len;)
		json_array_append_new(bars,
				      next_bar(shown, &at, step_ms, json_array_size(bars) < MAX_SPLIT_BARS, layers));
	return json_pack("{so so so so so si si si}", "services", services, "layers", layers, "bars", bars, "previous",
			 time_or_null(previous_ms), "next", time_or_null(next_ms), "min_gap", MIN_GAP_MS, "damaged",
			 damaged, "of_other_mode", of_other_mode);
}
