/* SPDX-License-Identifier: MIT */
#include "agent/writer.h"

#include "agent/stats.h"
#include "os/directory.h"
#include "util/message.h"
#include "util/thread.h"

#define CLOSE_TIMEOUT_NS (10 * NS_PER_SECOND)

struct writer {
	struct store *store;
	pthread_t thread;

	GMutex lock; /* guards the members below */
	GCond changed;
	struct window_list waiting; /* without the window that is being written */
	bool is_writing;
	bool has_work; /* false after a failed write, so that the retry waits for the next window */
	bool is_closing;
};

static void enforce_limit(struct writer *writer)
{
	while (window_list__is_overfull(&writer->waiting, MAX_WAITING_WINDOWS)) {
		struct window *window = window_list__pop(&writer->waiting);

		agent_stats.store_windows_lost++;
		agent_stats.store_samples_lost += window->samples;
		window__unref(window);
	}
	agent_stats.store_windows_waiting = writer->waiting.windows.length + writer->is_writing;
}

/* Prints only when writing starts to fail or works again, or a full disk would also fill the log. */
static bool put(struct store *store, const struct window *window)
{
	bool is_written = store__put(store, window);

	if (!is_written && !agent_stats.store_failing)
		message__with_remedy("sampling goes on, and windows wait in memory", "cannot write to %s: %s",
				     store__path(store),
				     errno == EWOULDBLOCK ? "another agent has taken it" : directory__strerror(errno));
	else if (is_written && agent_stats.store_failing)
		message("writing to %s again", store__path(store));
	agent_stats.store_failing = !is_written;
	agent_stats.store_write_errors += !is_written;
	agent_stats.store_windows_written += is_written;
	return is_written;
}

/* Releases the lock while it waits for the disk. */
static void write_oldest(struct writer *writer)
{
	struct window *window = window_list__pop(&writer->waiting);
	bool is_written;

	writer->is_writing = true;
	writer->has_work = false;
	g_mutex_unlock(&writer->lock);
	is_written = put(writer->store, window);
	g_mutex_lock(&writer->lock);
	writer->is_writing = false;
	writer->has_work |= is_written && writer->waiting.windows.length;
	if (!is_written)
		window_list__insert(&writer->waiting, window, 0);
	window__unref(window);
	enforce_limit(writer);
}

static void *work(void *context)
{
	struct writer *writer = context;
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&writer->lock);

	while (writer->has_work || !writer->is_closing) {
		if (writer->has_work)
			write_oldest(writer);
		else
			g_cond_wait(&writer->changed, &writer->lock);
	}
	return NULL;
}

static void free_writer(struct writer *writer)
{
	g_queue_clear_full(&writer->waiting.windows, window__unref);
	store__close(writer->store);
	g_mutex_clear(&writer->lock);
	g_cond_clear(&writer->changed);
	g_free(writer);
}

struct writer *writer__start(struct store *store, GError **error)
{
	struct writer *writer = g_new0(struct writer, 1);

	writer->store = store;
	g_mutex_init(&writer->lock);
	g_cond_init(&writer->changed);
	if (!thread__create(&writer->thread, "krait-store", work, writer, error))
		g_clear_pointer(&writer, free_writer);
	return writer;
}

void writer__submit(struct writer *writer, struct window *window)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&writer->lock);

	window_list__insert(&writer->waiting, window, -1);
	enforce_limit(writer);
	writer->has_work = true;
	g_cond_signal(&writer->changed);
}

bool writer__close(struct writer *writer, GError **error)
{
	bool has_ended;
	uint64_t left;

	g_mutex_lock(&writer->lock);
	writer->is_closing = true;
	g_cond_signal(&writer->changed);
	g_mutex_unlock(&writer->lock);
	has_ended = thread__join_by(writer->thread, clock_ns(CLOCK_MONOTONIC) + CLOSE_TIMEOUT_NS);
	left = agent_stats.store_windows_waiting;
	if (left)
		error__set(error, has_ended ? NULL : "the disk did not answer in time",
			   "the last %" G_GUINT64_FORMAT " window%s could not be written to %s", left,
			   left == 1 ? "" : "s", store__path(writer->store));
	if (has_ended)
		free_writer(writer);
	return !left;
}
