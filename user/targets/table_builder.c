/* SPDX-License-Identifier: MIT */
#include "targets/table_builder.h"

#include "native/unwinding.h"
#include "util/clock.h"

struct table_builder {
	struct capture *capture;
	GThread *thread;
	GMutex lock;
	GCond changed;
	GQueue waiting;
	const struct table_job *current;
	bool is_ending;
};

struct upload {
	struct capture *capture;
	struct table_job *job;
};

static bool upload_page(void *context, uint32_t number, const struct unwind_page *page)
{
	struct upload *upload = context;

	if (capture__add_unwind_page(upload->capture, upload->job->file, number, page))
		return false;
	g_array_append_val(upload->job->pages, number);
	upload->job->bytes += sizeof(*page);
	return true;
}

static void remove_pages(struct capture *capture, struct table_job *job)
{
	for (unsigned i = 0; job->pages && i < job->pages->len; i++)
		capture__remove_unwind_page(capture, job->file, g_array_index(job->pages, uint32_t, i));
	g_clear_pointer(&job->pages, g_array_unref);
	job->bytes = 0;
}

static void build(struct capture *capture, struct table_job *job)
{
	struct elf_file *file = elf_file__open(job->fd);
	struct unwinding table = unwinding__build(file);

	elf_file__close(file);
	job->is_damaged = table.problem;
	job->pages = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	job->did_not_fit = !unwinding__for_each_page(&table, upload_page, &(struct upload){capture, job});
	/* Smaller tables may still fit. */
	if (job->did_not_fit)
		remove_pages(capture, job);
	unwinding__clear(&table);
}

static void *work(void *context)
{
	struct table_builder *builder = context;

	g_mutex_lock(&builder->lock);
	while (!builder->is_ending) {
		struct table_job *job = g_queue_pop_head(&builder->waiting);

		builder->current = job;
		if (job) {
			g_mutex_unlock(&builder->lock);
			build(builder->capture, job);
			g_mutex_lock(&builder->lock);
		} else {
			g_cond_broadcast(&builder->changed);
			g_cond_wait(&builder->changed, &builder->lock);
		}
	}
	g_mutex_unlock(&builder->lock);
	return NULL;
}

struct table_builder *table_builder__new(struct capture *capture)
{
	struct table_builder *builder = g_new0(struct table_builder, 1);

	builder->capture = capture;
	g_mutex_init(&builder->lock);
	g_cond_init(&builder->changed);
	builder->thread = g_thread_new("krait-tables", work, builder);
	return builder;
}

void table_builder__free(struct table_builder *builder)
{
	if (!builder)
		return;
	g_mutex_lock(&builder->lock);
	builder->is_ending = true;
	g_cond_broadcast(&builder->changed);
	g_mutex_unlock(&builder->lock);
	g_thread_join(builder->thread);
	g_queue_clear(&builder->waiting);
	g_cond_clear(&builder->changed);
	g_mutex_clear(&builder->lock);
	g_free(builder);
}

void table_builder__request(struct table_builder *builder, struct table_job *job, bool is_urgent)
{
	g_mutex_lock(&builder->lock);
	if (!job->is_queued || (is_urgent && g_queue_remove(&builder->waiting, job)))
		(is_urgent ? g_queue_push_head : g_queue_push_tail)(&builder->waiting, job);
	job->is_queued = true;
	g_cond_broadcast(&builder->changed);
	g_mutex_unlock(&builder->lock);
}

bool table_builder__withdraw(struct table_builder *builder, struct table_job *job)
{
	bool is_current;

	g_mutex_lock(&builder->lock);
	is_current = builder->current == job;
	g_queue_remove(&builder->waiting, job);
	g_mutex_unlock(&builder->lock);
	if (!is_current)
		remove_pages(builder->capture, job);
	return !is_current;
}

void table_builder__wait(struct table_builder *builder, uint64_t limit_ns)
{
	gint64 deadline = g_get_monotonic_time() + (gint64)(limit_ns / NS_PER_US);

	g_mutex_lock(&builder->lock);
	while ((builder->current || builder->waiting.length) &&
	       g_cond_wait_until(&builder->changed, &builder->lock, deadline))
		continue;
	g_mutex_unlock(&builder->lock);
}
