/* SPDX-License-Identifier: MIT */
#include "capture/ring.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>

/* So that signals and deadlines are seen even if records come faster than they are handled. */
#define MAX_RECORDS_PER_DRAIN 20000

#define SPOOL_INTERVAL_US 10000

struct ring {
	struct ring_buffer *buffer;
	int fd;

	record_handler *handler;
	void *context;
	unsigned records_left;

	GQueue spool; /* of GBytes */
	size_t spool_bytes;
	int is_spooling;
};

static int on_record(void *context, void *record, size_t size)
{
	struct ring *ring = context;

	ring->handler(ring->context, record, size);
	return --ring->records_left && ring->spool_bytes < MAX_SPOOL_BYTES ? 0 : -EAGAIN;
}

struct ring *ring__open(int map_fd)
{
	struct ring *ring = g_new0(struct ring, 1);

	ring->fd = map_fd;
	ring->buffer = ring_buffer__new(map_fd, on_record, ring, NULL);
	if (!ring->buffer)
		g_clear_pointer(&ring, g_free);
	return ring;
}

void ring__close(struct ring *ring)
{
	if (!ring)
		return;
	ring_buffer__free(ring->buffer);
	g_queue_clear_full(&ring->spool, (GDestroyNotify)g_bytes_unref);
	g_free(ring);
}

int ring__fd(const struct ring *ring)
{
	return ring->fd;
}

static bool consume(struct ring *ring, record_handler *handler, void *context)
{
	ring->handler = handler;
	ring->context = context;
	ring->records_left = MAX_RECORDS_PER_DRAIN;
	return ring_buffer__consume(ring->buffer) != -EAGAIN;
}

bool ring__drain(struct ring *ring, record_handler *handler, void *context)
{
	while (!g_queue_is_empty(&ring->spool)) {
		g_autoptr(GBytes) record = g_queue_pop_head(&ring->spool);

		handler(context, g_bytes_get_data(record, NULL), g_bytes_get_size(record));
	}
	ring->spool_bytes = 0;
	return consume(ring, handler, context);
}

static void keep_record(void *context, const struct record_header *record, size_t size)
{
	struct ring *ring = context;

	g_queue_push_tail(&ring->spool, g_bytes_new(record, size));
	ring->spool_bytes += size;
}

static void *spool(void *context)
{
	struct ring *ring = context;

	while (g_atomic_int_get(&ring->is_spooling) && ring->spool_bytes < MAX_SPOOL_BYTES) {
		if (consume(ring, keep_record, ring))
			g_usleep(SPOOL_INTERVAL_US);
	}
	return NULL;
}

void ring__spool_during(struct ring *ring, void (*work)(void *context), void *context)
{
	GThread *thread;

	g_atomic_int_set(&ring->is_spooling, true);
	thread = g_thread_new("krait-spool", spool, ring);
	work(context);
	g_atomic_int_set(&ring->is_spooling, false);
	g_thread_join(thread);
}
