/* SPDX-License-Identifier: MIT */
#include "source/bpf/ring.h"

#include <bpf/libbpf.h>
#include <glib.h>
#include <sys/timerfd.h>

#include "util/clock.h"
#include "util/descriptor.h"

/* A batch is bounded, so that signals and deadlines are seen even if records come faster than they are handled. */
#define MAX_RECORDS_PER_FETCH 20000

/* Once this much is spooled, further records stay in the ring, which may then fill. */
#define MAX_SPOOL_BYTES (256u << 20)

/* A record is copied with one allocation: its link in a queue, whose `data` is its size, and then its bytes. */
struct ring {
	GQueue batch;
	GList *current;

	/* The timer runs only while spooling is on. That is mostly too brief to wake the thread. */
	GThread *spooler;
	uint64_t spool_interval_ns;
	int timer;
	_Atomic bool is_closing;

	GMutex lock; /* guards the members below */
	struct ring_buffer *buffer;
	unsigned records_left;
	GQueue spool;
	size_t spool_bytes;
	bool is_spooling;
};

static int on_record(void *context, void *record, size_t size)
{
	struct ring *ring = context;
	GList *link = g_malloc(sizeof(*link) + size);

	*link = (GList){.data = GSIZE_TO_POINTER(size)};
	memcpy(link + 1, record, size);
	g_queue_push_tail_link(&ring->spool, link);
	ring->spool_bytes += size;
	return --ring->records_left && ring->spool_bytes < MAX_SPOOL_BYTES ? 0 : -EAGAIN;
}

struct ring *ring__open(int map_fd, uint64_t spool_interval_ns)
{
	struct ring *ring = g_new0(struct ring, 1);

	ring->spool_interval_ns = spool_interval_ns;
	g_mutex_init(&ring->lock);
	ring->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	ring->buffer = ring->timer < 0 ? NULL : ring_buffer__new(map_fd, on_record, ring, NULL);
	if (!ring->buffer)
		g_clear_pointer(&ring, ring__close);
	return ring;
}

/* An interval of 0 stops the timer. */
static void set_timer(struct ring *ring, uint64_t interval_ns)
{
	timerfd_settime(ring->timer, 0, &(struct itimerspec){timespec_of(interval_ns), timespec_of(interval_ns)}, NULL);
}

void ring__close(struct ring *ring)
{
	if (!ring)
		return;
	if (ring->spooler) {
		ring->is_closing = true;
		set_timer(ring, NS_PER_MS);
		g_thread_join(ring->spooler);
	}
	g_mutex_clear(&ring->lock);
	ring_buffer__free(ring->buffer);
	close_if_open(&ring->timer);
	while (ring->spool.length)
		g_free(g_queue_pop_head_link(&ring->spool));
	g_free(ring);
}

/* Returns whether it emptied the ring. */
static bool consume(struct ring *ring)
{
	ring->records_left = MAX_RECORDS_PER_FETCH;
	return ring_buffer__consume(ring->buffer) != -EAGAIN;
}

static void *spool(void *context)
{
	struct ring *ring = context;

	while (!ring->is_closing) {
		if (read(ring->timer, &(uint64_t){0}, sizeof(uint64_t)) < 0)
			continue;
		g_mutex_lock(&ring->lock);
		while (ring->is_spooling && ring->spool_bytes < MAX_SPOOL_BYTES && !consume(ring))
			continue;
		g_mutex_unlock(&ring->lock);
	}
	return NULL;
}

bool ring__set_spooling(struct ring *ring, bool is_on)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);

	if (is_on && !ring->spooler)
		ring->spooler = g_thread_new("krait-spool", spool, ring);
	ring->is_spooling = is_on;
	set_timer(ring, is_on ? ring->spool_interval_ns : 0);
	return ring->spool.length;
}

bool ring__fetch(struct ring *ring)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ring->lock);
	bool has_all = consume(ring);

	ring->batch = ring->spool;
	g_queue_init(&ring->spool);
	ring->spool_bytes = 0;
	return has_all;
}

const void *ring__next(struct ring *ring, size_t *size)
{
	g_free(ring->current);
	ring->current = g_queue_pop_head_link(&ring->batch);
	*size = ring->current ? GPOINTER_TO_SIZE(ring->current->data) : 0;
	return ring->current ? ring->current + 1 : NULL;
}
