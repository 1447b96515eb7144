/* SPDX-License-Identifier: MIT */
#include "agent/strip.h"

#include <string.h>

#include "util/clock.h"

/* A window's end and the next one's start are rounded apart, so a range stops this far short of the end. */
#define MARGIN_MS 2

struct bar {
	uint64_t slot;
	uint64_t since_ms;
	uint64_t until_ms;
	uint64_t covered_ns;
	GHashTable *cpu; /* nanoseconds by service */
};

struct strip {
	uint64_t step_ms;
	GArray *bars;
	GHashTable *cpu;
	enum sample_type sample_type;
	int damaged;
	int of_other_mode;
};

static GHashTable *new_totals(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, (GDestroyNotify)g_ref_string_release, NULL);
}

static uint64_t total_of(GHashTable *totals, const char *service)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(totals, service));
}

static void add_to(GHashTable *totals, const struct service_time *time)
{
	g_hash_table_insert(totals, g_ref_string_new_intern(time->service),
			    GSIZE_TO_POINTER(total_of(totals, time->service) + time->ns));
}

static void add_window(struct strip *strip, const struct archive_window *window)
{
	uint64_t start_ms = window->start_ns / NS_PER_MS, slot = start_ms / strip->step_ms;
	GArray *bars = strip->bars;
	struct bar *bar;

	if (!bars->len || g_array_index(bars, struct bar, bars->len - 1).slot != slot)
		g_array_append_vals(bars, &(struct bar){.slot = slot, .since_ms = start_ms, .cpu = new_totals()}, 1);
	bar = &g_array_index(bars, struct bar, bars->len - 1);
	bar->until_ms = start_ms + MAX(window->duration_ns / NS_PER_MS, MARGIN_MS + 1) - MARGIN_MS;
	bar->covered_ns += window->duration_ns;
	for (unsigned i = 0; i < window->count; i++) {
		add_to(bar->cpu, &window->services[i]);
		add_to(strip->cpu, &window->services[i]);
	}
}

static void visit(void *context, const struct archive_window *window)
{
	struct strip *strip = context;

	if (!window)
		strip->damaged++;
	else if (window->sample_type != strip->sample_type)
		strip->of_other_mode++;
	else
		add_window(strip, window);
}

static void clear_bar(void *bar)
{
	g_hash_table_unref(((struct bar *)bar)->cpu);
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

static json_t *bar_to_json(const struct bar *bar, const json_t *layers)
{
	g_autoptr(GList) values = g_hash_table_get_values(bar->cpu);
	json_t *parts = json_array();
	uint64_t cpu_ns = 0;

	for (const GList *value = values; value; value = value->next)
		cpu_ns += GPOINTER_TO_SIZE(value->data);
	for (size_t i = 0; i < json_array_size(layers); i++)
		json_array_append_new(parts,
				      milliseconds(total_of(bar->cpu, json_string_value(json_array_get(layers, i)))));
	return json_pack("{sI sI so so so}", "since", (json_int_t)bar->since_ms, "until", (json_int_t)bar->until_ms,
			 "covered", milliseconds(bar->covered_ns), "cpu", milliseconds(cpu_ns), "layers", parts);
}

static json_t *to_json(const struct strip *strip, const char *service)
{
	g_autoptr(GList) names = g_list_sort_with_data(g_hash_table_get_keys(strip->cpu), busiest_first, strip->cpu);
	json_t *services = json_array(), *layers = json_array(), *bars = json_array();

	if (service)
		json_array_append_new(layers, json_string(service));
	for (const GList *name = names; name && json_array_size(services) < STRIP_SERVICES; name = name->next) {
		json_array_append_new(services, json_pack("{ss so}", "name", name->data, "cpu",
							  milliseconds(total_of(strip->cpu, name->data))));
		if (!service && json_array_size(layers) < STRIP_LAYERS)
			json_array_append_new(layers, json_string(name->data));
	}
	for (unsigned i = 0; i < strip->bars->len; i++)
		json_array_append_new(bars, bar_to_json(&g_array_index(strip->bars, struct bar, i), layers));
	return json_pack("{so so so si si}", "services", services, "layers", layers, "bars", bars, "damaged",
			 strip->damaged, "of_other_mode", strip->of_other_mode);
}

json_t *strip__make(struct history *history, const struct history_query *query, GError **error)
{
	g_autoptr(GArray) bars = g_array_new(FALSE, FALSE, sizeof(struct bar));
	g_autoptr(GHashTable) cpu = new_totals();
	struct strip strip = {.step_ms = (query->until_ms - query->since_ms) / STRIP_BARS + 1,
			      .bars = bars,
			      .cpu = cpu,
			      .sample_type = query->sample_type};

	g_array_set_clear_func(bars, clear_bar);
	return history__visit(history, query, visit, &strip, error) ? to_json(&strip, query->service) : NULL;
}
