/* SPDX-License-Identifier: MIT */
#include "collect/thread_dump.h"

#include <string.h>

struct thread {
	struct sample_record who;
	struct aggregator_entry *entry;
	uint64_t read_by_ns;
	bool is_whole;
};

struct thread_dump {
	struct aggregator *aggregator;
	GHashTable *threads; /* by tid */
};

static void forget_stack(struct thread *thread)
{
	g_clear_pointer(&thread->entry, aggregator__release);
	thread->is_whole = false;
}

static void free_thread(void *thread)
{
	forget_stack(thread);
	g_free(thread);
}

struct thread_dump *thread_dump__new(struct aggregator *aggregator)
{
	struct thread_dump *moment = g_new(struct thread_dump, 1);

	*moment = (struct thread_dump){.aggregator = aggregator,
				       .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread)};
	return moment;
}

void thread_dump__free(struct thread_dump *moment)
{
	if (moment)
		g_hash_table_unref(moment->threads);
	g_free(moment);
}

static struct thread *find(const struct thread_dump *moment, uint32_t tid)
{
	return g_hash_table_lookup(moment->threads, GUINT_TO_POINTER(tid));
}

static void keep(struct thread_dump *moment, struct thread *thread, const struct sample_record *sample, size_t size,
		 const struct code_cache *codes, uint64_t read_by_ns)
{
	if (thread->is_whole)
		return;
	forget_stack(thread);
	thread->entry = aggregator__enter(moment->aggregator, sample, size, codes);
	if (!thread->entry)
		return;
	aggregator__hold(thread->entry);
	thread->read_by_ns = read_by_ns;
	/* A sleeper would only give the same again. */
	thread->is_whole =
		read_by_ns || (sample->python_end <= CHAIN_TRUNCATED && sample->native_end != NATIVE_NO_TABLE);
}

void thread_dump__add_sleeper(struct thread_dump *moment, const struct sample_record *sample, size_t size,
			      const struct code_cache *codes, uint64_t read_by_ns)
{
	struct thread *thread = find(moment, sample->header.tid);

	if (!thread) {
		thread = g_new0(struct thread, 1);
		thread->who = *sample;
		g_hash_table_insert(moment->threads, GUINT_TO_POINTER(sample->header.tid), thread);
	}
	if (codes)
		keep(moment, thread, sample, size, codes, read_by_ns);
}

void thread_dump__add_sample(struct thread_dump *moment, const struct sample_record *sample, size_t size,
			     const struct code_cache *codes)
{
	struct thread *thread = find(moment, sample->header.tid);

	if (thread)
		keep(moment, thread, sample, size, codes, 0);
}

void thread_dump__add_wait(struct thread_dump *moment, const struct wait_record *record)
{
	struct thread *thread = find(moment, record->header.tid);

	if (thread && record->site == SITE_OF_ITERATOR && !record->goes_on &&
	    record->since_ns + record->duration_ns < thread->read_by_ns)
		forget_stack(thread);
}

void thread_dump__end_thread(struct thread_dump *moment, uint32_t tid)
{
	const struct thread *thread = find(moment, tid);

	if (thread && !thread->is_whole)
		g_hash_table_remove(moment->threads, GUINT_TO_POINTER(tid));
}

static gboolean lacks_stack(G_GNUC_UNUSED void *tid, void *thread, G_GNUC_UNUSED void *context)
{
	return !((struct thread *)thread)->is_whole;
}

bool thread_dump__is_complete(const struct thread_dump *moment)
{
	return !g_hash_table_find(moment->threads, lacks_stack, NULL);
}

void thread_dump__finish(struct thread_dump *moment, uint64_t ns)
{
	struct thread *thread;
	GHashTableIter threads;

	for (g_hash_table_iter_init(&threads, moment->threads);
	     g_hash_table_iter_next(&threads, NULL, (void **)&thread);) {
		struct sample_record torn = {
			.header = thread->who.header, .pthread = thread->who.pthread, .python_end = CHAIN_CUT};

		memcpy(torn.thread_name, thread->who.thread_name, sizeof(torn.thread_name));
		if (!thread->entry)
			keep(moment, thread, &torn, sizeof(torn), NULL, 0);
		if (thread->entry)
			aggregator__add_time(thread->entry, ns);
	}
}
