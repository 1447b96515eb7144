/* SPDX-License-Identifier: MIT */
#include "source/bpf/table_builder.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "native/unwinding.h"
#include "util/clock.h"

#define ALLOCATION_ATTEMPTS 10
#define ALLOCATION_PAUSE_US 1000

static bool upload_page(void *context, uint32_t number, const struct unwind_page *page)
{
	struct table_job *job = context;
	struct unwind_page_key key = {.file = job->id, .page = number};

	/* The map allocates from a small cache, which the kernel refills a moment later. */
	for (int attempt = 1; bpf_map_update_elem(job->map_fd, &key, page, BPF_ANY); attempt++) {
		if (errno != ENOMEM || attempt == ALLOCATION_ATTEMPTS)
			return false;
		g_usleep(ALLOCATION_PAUSE_US);
	}
	g_array_append_val(job->pages, number);
	job->bytes += sizeof(*page);
	return true;
}

static void remove_pages(struct table_job *job)
{
	for (unsigned i = 0; i < job->pages->len; i++)
		bpf_map_delete_elem(job->map_fd,
				    &(struct unwind_page_key){job->id, g_array_index(job->pages, uint32_t, i)});
	g_array_set_size(job->pages, 0);
	job->bytes = 0;
}

static void build(void *value, void *context)
{
	struct table_builder *builder = context;
	struct table_job *job = value;
	struct elf_file *file = elf_file__open(job->library->source.fd);
	struct unwinding table = unwinding__build(file);

	elf_file__close(file);
	job->library->is_damaged |= table.problem != NULL;
	job->did_not_fit = !unwinding__for_each_page(&table, upload_page, job);
	/* A part of a table is of no use, and smaller tables may still fit. */
	if (job->did_not_fit)
		remove_pages(job);
	unwinding__clear(&table);
	job->is_done = true;
	g_mutex_lock(&builder->lock);
	builder->pending--;
	g_cond_signal(&builder->done);
	g_mutex_unlock(&builder->lock);
}

void table_builder__request(struct table_builder *builder, struct table_job *job, bool is_urgent)
{
	if (!builder->pool)
		builder->pool = g_thread_pool_new(build, builder, 1, TRUE, NULL);
	if (!job->is_requested) {
		job->is_requested = true;
		builder->pending++;
		g_thread_pool_push(builder->pool, job, NULL);
	}
	if (is_urgent)
		g_thread_pool_move_to_front(builder->pool, job);
}

bool table_builder__remove(struct table_job *job)
{
	if (job->is_requested && !job->is_done)
		return false;
	remove_pages(job);
	return true;
}

void table_builder__wait(struct table_builder *builder, uint64_t limit_ns)
{
	gint64 deadline = g_get_monotonic_time() + (gint64)(limit_ns / NS_PER_US);
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&builder->lock);

	while (builder->pending && g_cond_wait_until(&builder->done, &builder->lock, deadline))
		continue;
}

void table_builder__stop(struct table_builder *builder)
{
	if (builder->pool)
		g_thread_pool_free(g_steal_pointer(&builder->pool), TRUE, TRUE);
}
