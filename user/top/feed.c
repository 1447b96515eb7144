/* SPDX-License-Identifier: MIT */
#include "top/feed.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "util/clock.h"
#include "util/counter_names.h"
#include "util/descriptor.h"
#include "util/message.h"

#define MAX_HISTORY_SIZE 60000

struct feed {
	struct session *session;
	struct feed_options options;
	GThread *thread;
	int wake; /* to the thread */
	int news; /* from it */
	_Atomic bool is_stopping;
	_Atomic bool is_interrupted;

	GMutex lock; /* for the rest */
	struct top_history history;
	struct counters counters;
	struct counters counters_at_reset;
	uint64_t reset_ns;
	bool has_ended;
};

static void deliver(struct feed *feed, struct profile *slice, uint64_t began_ns, bool is_last)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&feed->lock);

	feed->counters = feed->session->counters;
	feed->has_ended = is_last;
	if (began_ns >= feed->reset_ns) {
		top_history__add(&feed->history, slice);
	} else {
		feed->counters_at_reset = feed->counters;
		profile__free(slice);
	}
	eventfd_write(feed->news, 1);
}

static void *run(void *context)
{
	struct feed *feed = context;
	struct session *session = feed->session;
	uint64_t end_ns = feed->options.duration_ns ? session->began_ns + feed->options.duration_ns : NO_DEADLINE;

	for (;;) {
		uint64_t began_ns = session->profile_began_ns;
		enum session_event event =
			session__wait(session, MIN(began_ns + feed->options.interval_ns, end_ns), feed->wake);
		eventfd_t ignored;

		eventfd_read(feed->wake, &ignored);
		if (event == SESSION_ENDED || feed->is_stopping || clock_ns(CLOCK_MONOTONIC) >= end_ns)
			break;
		deliver(feed, session__cut(session), began_ns, false);
	}
	if (session->signal) {
		feed->is_interrupted = true;
		eventfd_write(feed->news, 1);
	}
	session__stop(session);
	deliver(feed, g_steal_pointer(&session->profile), session->profile_began_ns, true);
	return NULL;
}

struct feed *feed__start(struct session *session, const struct feed_options *options)
{
	struct feed *feed = g_new(struct feed, 1);

	*feed = (struct feed){
		.session = session,
		.options = *options,
		.history = {.recent_ns = options->recent_ns,
			    .max_size = MAX_HISTORY_SIZE,
			    .keeps_threads = session->options.recorder.grouping & BY_THREAD},
		.wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	g_mutex_init(&feed->lock);
	if (feed->wake >= 0 && feed->news >= 0)
		feed->thread = g_thread_try_new("krait-feed", run, feed, NULL);
	if (!feed->thread) {
		fail("check `ulimit -n` and `ulimit -u`", "cannot start a thread: %s", strerror(errno));
		g_clear_pointer(&feed, feed__free);
	}
	return feed;
}

void feed__free(struct feed *feed)
{
	if (!feed)
		return;
	if (feed->thread) {
		feed->is_stopping = true;
		eventfd_write(feed->wake, 1);
		g_thread_join(feed->thread);
	}
	close_if_open(&feed->wake);
	close_if_open(&feed->news);
	top_history__clear(&feed->history);
	g_mutex_clear(&feed->lock);
	g_free(feed);
}

int feed__fd(const struct feed *feed)
{
	return feed->news;
}

int feed__signal_fd(const struct feed *feed)
{
	return feed->session->signals;
}

static void count_losses(const struct feed *feed, struct status *status)
{
	static const enum counter losses[] = {
#define X(name, meaning) COUNT_##name,
		LOSS_COUNTERS(X)
#undef X
	};
	uint64_t most = 0;

	status->lost_samples = 0;
	status->lost_wait_ns = feed->counters.of[COUNT_wait_ns_lost] - feed->counters_at_reset.of[COUNT_wait_ns_lost];
	for (size_t i = 0; i < G_N_ELEMENTS(losses); i++) {
		uint64_t count = feed->counters.of[losses[i]] - feed->counters_at_reset.of[losses[i]];

		/* Those were asked for. */
		if (losses[i] == COUNT_lost_without_gil)
			continue;
		status->lost_samples += count;
		if (count > most)
			status->loss_reason = counter__meaning(losses[i]);
		most = MAX(most, count);
	}
}

bool feed__take_news(struct feed *feed, struct status *status)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&feed->lock);
	eventfd_t count;

	status->target = target__description(feed->session->target);
	status->rate_hz = feed->session->options.rate_hz;
	status->gil_only = feed->session->options.recorder.gil_only;
	status->has_ended = feed->has_ended;
	count_losses(feed, status);
	return eventfd_read(feed->news, &count) == 0;
}

bool feed__is_interrupted(struct feed *feed)
{
	return poll(&(struct pollfd){.fd = feed__signal_fd(feed), .events = POLLIN}, 1, 0) == 1 || feed->is_interrupted;
}

struct profile *feed__copy(struct feed *feed, enum span span)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&feed->lock);

	return top_history__copy(&feed->history, span);
}

void feed__reset(struct feed *feed)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&feed->lock);

	top_history__clear(&feed->history);
	feed->counters_at_reset = feed->counters;
	feed->reset_ns = clock_ns(CLOCK_MONOTONIC);
	eventfd_write(feed->wake, 1);
}
