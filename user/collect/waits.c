/* SPDX-License-Identifier: MIT */
#include "collect/waits.h"

struct held_site {
	struct aggregator_entry *entry; /* NULL if there is none, or it is left out */
	bool is_left_out;
};

struct thread {
	struct sample_record last; /* says who it is */
	struct held_site sites[SITE_OF_ITERATOR + 1];
	uint64_t read_by_ns;
};

struct waits {
	struct aggregator *aggregator;
	struct counters *counters;
	bool gil_only;
	bool has_timeline;
	uint64_t began_ns;
	GHashTable *threads; /* by tid */
};

static void clear_site(struct held_site *site)
{
	if (site->entry)
		aggregator__release(site->entry);
	*site = (struct held_site){0};
}

static void free_thread(void *value)
{
	struct thread *thread = value;

	for (size_t i = 0; i < G_N_ELEMENTS(thread->sites); i++)
		clear_site(&thread->sites[i]);
	g_free(thread);
}

struct waits *waits__new(struct aggregator *aggregator, struct counters *counters, bool gil_only)
{
	struct waits *waits = g_new(struct waits, 1);

	*waits = (struct waits){.aggregator = aggregator,
				.counters = counters,
				.gil_only = gil_only,
				.threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread)};
	return waits;
}

void waits__free(struct waits *waits)
{
	if (waits)
		g_hash_table_unref(waits->threads);
	g_free(waits);
}

void waits__begin(struct waits *waits, const struct profile *profile, uint64_t began_ns)
{
	waits->has_timeline = profile->timeline;
	waits->began_ns = began_ns;
}

void waits__add_stack(struct waits *waits, const struct sample_record *sample, size_t size,
		      const struct code_cache *codes, uint64_t read_by_ns)
{
	struct thread *thread = g_hash_table_lookup(waits->threads, GUINT_TO_POINTER(sample->header.tid));
	struct held_site *site;

	if (!thread || thread->last.header.image != sample->header.image) {
		thread = g_new0(struct thread, 1);
		g_hash_table_insert(waits->threads, GUINT_TO_POINTER(sample->header.tid), thread);
	}
	thread->last = *sample;
	if (sample->wait_site == SITE_OF_ITERATOR)
		thread->read_by_ns = read_by_ns;
	site = &thread->sites[MIN(sample->wait_site, SITE_OF_ITERATOR)];
	clear_site(site);
	site->is_left_out = waits->gil_only && !sample->holds_gil;
	site->entry = site->is_left_out ? NULL : aggregator__enter(waits->aggregator, sample, size, codes);
	if (site->entry)
		aggregator__hold(site->entry);
}

void waits__add_time(struct waits *waits, const struct wait_record *record)
{
	struct thread *thread = g_hash_table_lookup(waits->threads, GUINT_TO_POINTER(record->header.tid));
	struct held_site *site = thread && record->site < NO_SITE ? &thread->sites[record->site] : NULL;
	uint64_t end_ns = record->since_ns + record->duration_ns, since_ns = MAX(record->since_ns, waits->began_ns);

	if (record->site == SITE_OF_ITERATOR) {
		/* The kernel offers the sleepers of other programs too. */
		if (!thread)
			return;
		waits->counters->of[COUNT_wait_ns] += record->duration_ns;
		if (!record->goes_on && end_ns < thread->read_by_ns)
			clear_site(site);
	}
	if (site && site->entry) {
		aggregator__add_time(site->entry, record->weight_ns);
		waits->counters->of[COUNT_wait_ns_written] += record->weight_ns;
		if (waits->has_timeline && end_ns > since_ns)
			aggregator__add_span(waits->aggregator, site->entry, &thread->last,
					     (struct span){.start_ns = since_ns - waits->began_ns,
							   .duration_ns = end_ns - since_ns});
	} else if (!site || !site->is_left_out) {
		waits->counters->of[COUNT_wait_ns_lost] += record->weight_ns;
	}
	if (record->site == SITE_OF_ITERATOR && !record->goes_on)
		clear_site(site);
}

void waits__refresh_names(struct waits *waits, const struct sample_labels *places, struct profile *profile,
			  uint64_t now_ns)
{
	struct thread *thread;
	GHashTableIter threads;

	for (g_hash_table_iter_init(&threads, waits->threads);
	     g_hash_table_iter_next(&threads, NULL, (void **)&thread);) {
		thread->last.time_ns = now_ns;
		sample_labels__meet_thread(places, profile, &thread->last);
	}
}

void waits__end_thread(struct waits *waits, uint32_t tid)
{
	g_hash_table_remove(waits->threads, GUINT_TO_POINTER(tid));
}

static gboolean has_no_process(G_GNUC_UNUSED void *tid, void *thread, void *images)
{
	return !images__find(images, ((struct thread *)thread)->last.header.image);
}

void waits__sweep(struct waits *waits, const struct images *images)
{
	g_hash_table_foreach_remove(waits->threads, has_no_process, (void *)images);
}
