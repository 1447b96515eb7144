/* SPDX-License-Identifier: MIT */
/* The mode cpu: each tick adds the time between two ticks to the stack that it found. */
#include "collect/aggregator.h"
#include "util/counter_names.h"

void cpu__add(struct collection *collection, const struct raw_record *record)
{
	const struct sample_record *sample = (const struct sample_record *)record->header;
	struct aggregator_entry *entry = aggregator__enter(collection->aggregator, record);

	collection->counters->of[entry ? COUNT_samples : COUNT_lost_process_unknown]++;
	if (!entry)
		return;
	aggregator__add_time(entry, collection->tick_ns);
	if (collection->profile->timeline)
		aggregator__add_span(collection->aggregator, entry, sample,
				     sample->time_ns - MIN(sample->time_ns, sample->interval_ns), sample->time_ns);
}

char *cpu__describe_progress(const struct counters *counters)
{
	return g_strdup_printf("%llu samples of %llu Python process%s, %" G_GUINT64_FORMAT " lost",
			       counters->of[COUNT_samples], counters->of[COUNT_processes],
			       counters->of[COUNT_processes] == 1 ? "" : "es", counters__lost(counters));
}

const struct collector cpu_collector = {
	.name = "cpu",
	.action = "sampling",
	.sample_type = SAMPLE_TYPE_CPU,
	.needs = SOURCE_TICKS,
	.add = cpu__add,
	.describe_progress = cpu__describe_progress,
};
