/* SPDX-License-Identifier: MIT */
#include "capture/ring.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>
#include <sys/timerfd.h>

#include "util/clock.h"
#include "util/descriptor.h"

/* So that signals and deadlines are seen even if records come faster than they are handled. */
#define MAX_RECORDS_PER_DRAIN 20000

struct ring {
	struct ring_buffer *buffer;
	int fd;

	record_handler *handler;
	void *context;
	unsigned records_left;

	GQueue spool; /* of GBytes */
	size_t spool_bytes;

	/* The thread stays, and sleeps through work that ends within the interval, as most does. */
	GThread *spooler;
	uint64_t spool_interval_ns;
	int timer;
	GMutex lock; /* for these two, and held while the thread spools */
	bool is_spooling;
	bool is_closing;
};

static int on_record(void *context, void *record, size_t size)
{
	struct ring *ring = context;

	ring->handler(ring->context, record, size);
	return --ring->records_left && ring->spool_bytes < MAX_SPOOL_BYTES ? 0 : -EAGAIN;
}

struct ring *ring__open(int map_fd, uint64_t spool_interval_ns)
{
	struct ring *ring = g_new0(struct ring, 1);

	ring->fd = map_fd;
	ring->spool_interval_ns = spool_interval_ns;
	g_mutex_init(&ring->lock);
	ring->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	ring->buffer = ring->timer < 0 ? NULL : ring_buffer__new(map_fd, on_record, ring, NULL);
	if (!ring->buffer)
		g_clear_pointer(&ring, ring__close);
	return ring;
}

/* An interval of 0 stops the timer. */
static void tell_spooler(struct ring *ring, bool *flag, bool value, uint64_t interval_ns)
{
	struct itimerspec timer = {.it_value = timespec_of(interval_ns), .it_interval = timespec_of(interval_ns)};

	g_mutex_lock(&ring->lock);
	*flag = value;
	g_mutex_unlock(&ring->lock);
	timerfd_settime(ring->timer, 0, &timer, NULL);
}

void ring__close(struct ring *ring)
{
	if (!ring)
		return;
	if (ring->spooler) {
		tell_spooler(ring, &ring->is_closing, true, NS_PER_MS);
		g_thread_join(ring->spooler);
	}
	g_mutex_clear(&ring->lock);
	ring_buffer__free(ring->buffer);
	close_if_open(&ring->timer);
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

	for (bool is_closing = false; !is_closing;) {
		uint64_t expiries;

		if (read(ring->timer, &expiries, sizeof(expiries)) < 0)
			continue;
		g_mutex_lock(&ring->lock);
		while (ring->is_spooling && ring->spool_bytes < MAX_SPOOL_BYTES && !consume(ring, keep_record, ring))
			continue;
		is_closing = ring->is_closing;
		g_mutex_unlock(&ring->lock);
	}
	return NULL;
}

void ring__spool_during(struct ring *ring, void (*work)(void *context), void *context)
{
	if (!ring->spooler)
		ring->spooler = g_thread_new("krait-spool", spool, ring);
	tell_spooler(ring, &ring->is_spooling, true, ring->spool_interval_ns);
	work(context);
	tell_spooler(ring, &ring->is_spooling, false, 0);
}
