/* SPDX-License-Identifier: MIT */
#include "agent/writer.h"

#include <errno.h>
#include <string.h>

#include "os/directories.h"
#include "util/message.h"
#include "util/thread.h"

struct writer {
	struct store *store;
	char *path;
	struct agent_stats *stats;
	pthread_t thread;

	GMutex lock; /* for the rest */
	GCond changed;
	GQueue waiting; /* oldest first; without the one being written */
	size_t waiting_bytes;
	bool is_writing;
	bool has_news;
	bool is_closing;
};

static struct window *take_oldest(struct writer *writer)
{
	struct window *window = g_queue_pop_head(&writer->waiting);

	writer->waiting_bytes -= g_bytes_get_size(window->pprof);
	return window;
}

static void keep_bounded(struct writer *writer)
{
	while (writer->waiting.length > MAX_WAITING_WINDOWS ||
	       (writer->waiting.length > 1 && writer->waiting_bytes > MAX_WAITING_BYTES)) {
		struct window *window = take_oldest(writer);

		writer->stats->store_windows_lost++;
		writer->stats->store_samples_lost += window->samples;
		window__unref(window);
	}
	writer->stats->store_windows_waiting = writer->waiting.length + writer->is_writing;
}

/* Speaks only of changes, or a full disk would fill the log too. */
static bool put(struct writer *writer, const struct window *window)
{
	struct agent_stats *stats = writer->stats;
	int result = store__put(writer->store, window);

	if (result && !stats->store_failing)
		fail("sampling goes on, and windows wait in memory", "cannot write to %s: %s", writer->path,
		     result == -EWOULDBLOCK ? "another agent has taken it" : directories__error(-result));
	else if (!result && stats->store_failing)
		message("writing to %s again", writer->path);
	stats->store_failing = result != 0;
	stats->store_write_errors += result != 0;
	stats->store_windows_written += !result;
	return !result;
}

static void write_waiting(struct writer *writer)
{
	for (bool is_written = true; is_written && writer->waiting.length;) {
		struct window *window = take_oldest(writer);

		writer->is_writing = true;
		g_mutex_unlock(&writer->lock);
		is_written = put(writer, window);
		g_mutex_lock(&writer->lock);
		writer->is_writing = false;
		if (is_written) {
			window__unref(window);
		} else {
			g_queue_push_head(&writer->waiting, window);
			writer->waiting_bytes += g_bytes_get_size(window->pprof);
		}
		keep_bounded(writer);
	}
}

static void *work(void *context)
{
	struct writer *writer = context;

	g_mutex_lock(&writer->lock);
	while (writer->has_news || !writer->is_closing) {
		if (writer->has_news) {
			writer->has_news = false;
			write_waiting(writer);
		} else {
			g_cond_wait(&writer->changed, &writer->lock);
		}
	}
	g_mutex_unlock(&writer->lock);
	return NULL;
}

static void free_writer(struct writer *writer)
{
	g_queue_clear_full(&writer->waiting, (GDestroyNotify)window__unref);
	store__close(writer->store);
	g_mutex_clear(&writer->lock);
	g_cond_clear(&writer->changed);
	g_free(writer->path);
	g_free(writer);
}

struct writer *writer__start(struct store *store, const char *path, struct agent_stats *stats)
{
	struct writer *writer = g_new(struct writer, 1);

	*writer = (struct writer){.store = store, .path = g_strdup(path), .stats = stats};
	g_mutex_init(&writer->lock);
	g_cond_init(&writer->changed);
	if (thread__start(&writer->thread, "krait-store", work, writer))
		g_clear_pointer(&writer, free_writer);
	return writer;
}

void writer__submit(struct writer *writer, struct window *window)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&writer->lock);

	g_queue_push_tail(&writer->waiting, window__ref(window));
	writer->waiting_bytes += g_bytes_get_size(window->pprof);
	keep_bounded(writer);
	writer->has_news = true;
	g_cond_broadcast(&writer->changed);
}

static bool wait_until_done(struct writer *writer)
{
	g_mutex_lock(&writer->lock);
	writer->is_closing = true;
	g_cond_broadcast(&writer->changed);
	g_mutex_unlock(&writer->lock);
	return thread__join_by(writer->thread, clock_ns(CLOCK_MONOTONIC) + WRITER_CLOSE_SECONDS * NS_PER_SECOND);
}

int writer__close(struct writer *writer)
{
	bool is_done = wait_until_done(writer);
	uint64_t left = writer->stats->store_windows_waiting;

	if (left)
		fail(is_done ? NULL : "the disk did not answer in time",
		     "the last %" G_GUINT64_FORMAT " window%s could not be written to %s", left, left == 1 ? "" : "s",
		     writer->path);
	if (is_done)
		free_writer(writer);
	return left ? -1 : 0;
}
