/* SPDX-License-Identifier: MIT */
#include "recording/moment.h"

#include <string.h>

struct thread {
	struct sample_record who;
	struct tally_entry *entry;
	uint64_t read_by_ns;
	bool is_whole;
};

struct moment {
	struct tally *tally;
	GHashTable *threads; /* by tid */
};

static void forget_stack(struct thread *thread)
{
	g_clear_pointer(&thread->entry, tally__release);
	thread->is_whole = false;
}

static void free_thread(void *thread)
{
	forget_stack(thread);
	g_free(thread);
}

struct moment *moment__new(struct tally *tally)
{
	struct moment *moment = g_new(struct moment, 1);

	*moment = (struct moment){.tally = tally, .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread)};
	return moment;
}

void moment__free(struct moment *moment)
{
	if (moment)
		g_hash_table_unref(moment->threads);
	g_free(moment);
}

static struct thread *find(const struct moment *moment, uint32_t tid)
{
	return g_hash_table_lookup(moment->threads, GUINT_TO_POINTER(tid));
}

static void keep(struct moment *moment, struct thread *thread, const struct sample_record *sample, size_t size,
		 const struct code_cache *codes, uint64_t read_by_ns)
{
	if (thread->is_whole)
		return;
	forget_stack(thread);
	thread->entry = tally__enter(moment->tally, sample, size, codes);
	if (!thread->entry)
		return;
	tally__hold(thread->entry);
	thread->read_by_ns = read_by_ns;
	/* A sleeper would only give the same again. */
	thread->is_whole =
		read_by_ns || (sample->python_end <= CHAIN_TRUNCATED && sample->native_end != NATIVE_NO_TABLE);
}

void moment__add_sleeper(struct moment *moment, const struct sample_record *sample, size_t size,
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

void moment__add_sample(struct moment *moment, const struct sample_record *sample, size_t size,
			const struct code_cache *codes)
{
	struct thread *thread = find(moment, sample->header.tid);

	if (thread)
		keep(moment, thread, sample, size, codes, 0);
}

void moment__add_wait(struct moment *moment, const struct wait_record *record)
{
	struct thread *thread = find(moment, record->header.tid);

	if (thread && record->site == SITE_OF_SLEEPER && !record->goes_on &&
	    record->since_ns + record->duration_ns < thread->read_by_ns)
		forget_stack(thread);
}

void moment__end_thread(struct moment *moment, uint32_t tid)
{
	const struct thread *thread = find(moment, tid);

	if (thread && !thread->is_whole)
		g_hash_table_remove(moment->threads, GUINT_TO_POINTER(tid));
}

static gboolean lacks_stack(G_GNUC_UNUSED void *tid, void *thread, G_GNUC_UNUSED void *context)
{
	return !((struct thread *)thread)->is_whole;
}

bool moment__is_complete(const struct moment *moment)
{
	return !g_hash_table_find(moment->threads, lacks_stack, NULL);
}

void moment__finish(struct moment *moment, uint64_t ns)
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
			tally__add_time(thread->entry, ns);
	}
}
