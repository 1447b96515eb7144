/* SPDX-License-Identifier: MIT */
#include "agent/strip.h"

#include <string.h>

#include "util/clock.h"

#define MAX_BARS 240
#define MAX_LAYERS 6
#define MAX_SERVICES 200

/* Rounding can put a window's end after the next one's start, so a bar's range stops this far short of its end. */
#define MARGIN_MS 2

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

/* A bar sums the windows from `*at` on that start in the same interval of `step_ms`. Advances `*at` past them. */
static json_t *next_bar(const GPtrArray *windows, unsigned *at, uint64_t step_ms, const json_t *layers)
{
	g_autoptr(GHashTable) totals = g_hash_table_new(g_str_hash, g_str_equal);
	uint64_t since_ms = ((const struct archive_window *)windows->pdata[*at])->start_ns / NS_PER_MS;
	uint64_t until_ms = 0, covered_ns = 0, cpu_ns = 0;
	json_t *parts = json_array();

	for (; *at < windows->len; ++*at) {
		const struct archive_window *window = windows->pdata[*at];
		uint64_t start_ms = window->start_ns / NS_PER_MS;

		if (start_ms / step_ms != since_ms / step_ms)
			break;
		until_ms = start_ms + MAX(window->duration_ns / NS_PER_MS, MARGIN_MS + 1) - MARGIN_MS;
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
	int damaged = 0;

	for (unsigned i = 0; i < windows->len; i++) {
		struct archive_window *window = windows->pdata[i];

		damaged += !window;
		if (window && window->sample_type == query->sample_type) {
			g_ptr_array_add(shown, window);
			add_services(totals, window);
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
				      next_bar(shown, &at, (query->until_ms - query->since_ms) / MAX_BARS + 1, layers));
	return json_pack("{so so so si si}", "services", services, "layers", layers, "bars", bars, "damaged", damaged,
			 "of_other_mode", (int)(windows->len - shown->len) - damaged);
}
