/* SPDX-License-Identifier: MIT */
#include "source/bpf/ring.h"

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

	g_queue_push_tail(&ring->spool, g_bytes_new(record, size));
	ring->spool_bytes += size;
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

static bool consume(struct ring *ring)
{
	ring->records_left = MAX_RECORDS_PER_DRAIN;
	return ring_buffer__consume(ring->buffer) != -EAGAIN;
}

static void *spool(void *context)
{
	struct ring *ring = context;

	for (bool is_closing = false; !is_closing;) {
		uint64_t expiries;

		if (read(ring->timer, &expiries, sizeof(expiries)) < 0)
			continue;
		g_mutex_lock(&ring->lock);
		while (ring->is_spooling && ring->spool_bytes < MAX_SPOOL_BYTES && !consume(ring))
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

struct batch {
	GQueue records;
	record_handler *handler;
	void *context;
};

static void hand_over(void *context)
{
	struct batch *batch = context;

	while (!g_queue_is_empty(&batch->records)) {
		g_autoptr(GBytes) record = g_queue_pop_head(&batch->records);

		batch->handler(batch->context, g_bytes_get_data(record, NULL), g_bytes_get_size(record));
	}
}

/* The records are taken out first, so that spooling can go on while the handler waits for a file system. */
bool ring__drain(struct ring *ring, record_handler *handler, void *context)
{
	bool has_all = consume(ring);
	struct batch batch = {.records = ring->spool, .handler = handler, .context = context};

	g_queue_init(&ring->spool);
	ring->spool_bytes = 0;
	if (batch.records.length)
		ring__spool_during(ring, hand_over, &batch);
	return has_all && !ring->spool.length;
}
