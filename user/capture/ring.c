/* SPDX-License-Identifier: MIT */
#include "capture/ring.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "util/descriptor.h"

/* So that signals and deadlines are seen even if records come faster than they are handled. */
#define MAX_RECORDS_PER_DRAIN 20000

#define SPOOL_INTERVAL_MS 10

struct ring {
	struct ring_buffer *buffer;
	int fd;

	record_handler *handler;
	void *context;
	unsigned records_left;

	GQueue spool; /* of GBytes */
	size_t spool_bytes;
	int work_is_done; /* an eventfd */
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
	ring->work_is_done = eventfd(0, EFD_CLOEXEC);
	ring->buffer = ring->work_is_done < 0 ? NULL : ring_buffer__new(map_fd, on_record, ring, NULL);
	if (!ring->buffer)
		g_clear_pointer(&ring, ring__close);
	return ring;
}

void ring__close(struct ring *ring)
{
	if (!ring)
		return;
	ring_buffer__free(ring->buffer);
	close_if_open(&ring->work_is_done);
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
	struct pollfd done = {.fd = ring->work_is_done, .events = POLLIN};

	while (poll(&done, 1, SPOOL_INTERVAL_MS) != 1 && ring->spool_bytes < MAX_SPOOL_BYTES) {
		while (!consume(ring, keep_record, ring) && ring->spool_bytes < MAX_SPOOL_BYTES)
			continue;
	}
	return NULL;
}

void ring__spool_during(struct ring *ring, void (*work)(void *context), void *context)
{
	GThread *thread = g_thread_new("krait-spool", spool, ring);
	eventfd_t count;

	work(context);
	eventfd_write(ring->work_is_done, 1);
	g_thread_join(thread);
	eventfd_read(ring->work_is_done, &count);
}
