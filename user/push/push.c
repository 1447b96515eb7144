/* SPDX-License-Identifier: MIT */
#include "push/push.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "push/delivery.h"
#include "push/endpoint.h"
#include "push/pacing.h"
#include "push/parts.h"
#include "util/message.h"
#include "util/thread.h"

#define MAX_REQUEST_BYTES (64 << 20)
#define FLUSH_NS (5 * NS_PER_SECOND)
#define WAIT_FOR_DISK_NS (5 * NS_PER_SECOND)

/* Windows wait in an inbox until the receiver's thread queues them. It fills only if that blocks on a write. */
#define MAX_INBOX_WINDOWS 64

/* The thread of one receiver. */
struct sender {
	struct delivery *delivery; /* NULL if the receiver is not in use */
	pthread_t thread;
	bool is_running;

	GMutex lock;              /* guards the members below */
	GQueue inbox;             /* of reference-counted pointers to profiles, which the senders share */
	uint64_t samples_dropped; /* because the inbox was full, and not yet in `published` */
	struct push_counters published;
	uint64_t deadline_ns;
};

struct push {
	struct sender senders[RECEIVER_COUNT];
	bool has_stuck_thread;
};

static bool check_ca_file(const char *path, GError **error)
{
	g_autofree char *content = NULL;

	if (access(path, R_OK))
		return error__set(error, NULL, "cannot read --ca-file %s: %s", path, strerror(errno));
	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) || !g_file_get_contents(path, &content, NULL, NULL) ||
	    !strstr(content, "CERTIFICATE-----"))
		return error__set(error, "it must be a file of certificates in PEM format",
				  "--ca-file %s holds no certificate", path);
	return true;
}

bool push__check(const struct push_options *options, GError **error)
{
	credentials__take_from_environment();
	if (options->tenant && !g_regex_match_simple("^[!-~]+\\z", options->tenant, G_REGEX_RAW, 0))
		return error__set(error, "it takes printable ASCII without spaces", "cannot use '%s' as --tenant",
				  options->tenant);
	if (options->ca_file && !check_ca_file(options->ca_file, error))
		return false;
	if (options->request_bytes < MIN_REQUEST_BYTES || options->request_bytes > MAX_REQUEST_BYTES)
		return error__set(error, "give a size from 1K to 64M", "--push-request-size is out of range");
	for (enum receiver receiver = 0; receiver < RECEIVER_COUNT; receiver++) {
		const struct receiver_options *given = &options->receivers[receiver];
		struct endpoint *endpoint = NULL;

		if (!given->url && (given->token_file || given->basic_auth_file))
			return error__set(error, "give its URL too",
					  "there is a file of credentials for --%s, which is not set",
					  receiver__name(receiver));
		if (given->url && !(endpoint = endpoint__new(receiver, options, error)))
			return false;
		endpoint__free(endpoint);
	}
	return true;
}

static void free_window(void *window)
{
	profile__free(*(struct profile **)window);
}

/*
 * Moves the inbox to the queue, publishes the counters, and returns the deadline. A window leaves the inbox under the
 * same lock under which it enters the published counters, so that readers always see totals that add up.
 */
static uint64_t poll_inbox(void *context)
{
	struct sender *sender = context;
	struct profile **window = NULL, **queued;
	uint64_t deadline_ns;

	do {
		struct push_counters *counters = delivery__counters(sender->delivery);

		g_mutex_lock(&sender->lock);
		queued = window ? g_queue_pop_head(&sender->inbox) : NULL;
		counters->samples_submitted += sender->samples_dropped;
		counters->samples_lost_queue_full += sender->samples_dropped;
		sender->samples_dropped = 0;
		sender->published = *counters;
		window = g_queue_peek_head(&sender->inbox);
		deadline_ns = sender->deadline_ns;
		g_mutex_unlock(&sender->lock);
		if (queued)
			g_atomic_rc_box_release_full(queued, free_window);
		if (window)
			delivery__add(sender->delivery, *window);
	} while (window);
	return deadline_ns;
}

static void *run(void *context)
{
	struct sender *sender = context;
	sigset_t signals;

	/* TLS libraries write to closed connections without MSG_NOSIGNAL. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	delivery__run(sender->delivery, poll_inbox, sender);
	poll_inbox(sender);
	return NULL;
}

static bool start(struct sender *sender, enum receiver receiver, const struct push_options *options, GError **error)
{
	sender->delivery = delivery__new(receiver, options, error);
	if (!sender->delivery)
		return false;
	g_mutex_init(&sender->lock);
	sender->published = *delivery__counters(sender->delivery);
	sender->deadline_ns = DELIVERY_NOT_CLOSING;
	sender->is_running = thread__create(&sender->thread, receiver__name(receiver), run, sender, error);
	return sender->is_running;
}

struct push *push__open(const struct push_options *options, GError **error)
{
	struct push *push = g_new0(struct push, 1);

	for (enum receiver receiver = 0; push && receiver < RECEIVER_COUNT; receiver++) {
		if (options->receivers[receiver].url && !start(&push->senders[receiver], receiver, options, error))
			g_clear_pointer(&push, push__free);
	}
	return push;
}

void push__submit(struct push *push, const struct profile *window)
{
	struct profile **copy = g_atomic_rc_box_new0(struct profile *);

	for (struct sender *sender = push->senders; sender < push->senders + RECEIVER_COUNT; sender++) {
		if (!sender->is_running || !window->total)
			continue;
		if (!*copy)
			*copy = parts__name_files(window);
		g_mutex_lock(&sender->lock);
		if (sender->inbox.length < MAX_INBOX_WINDOWS)
			g_queue_push_tail(&sender->inbox, g_atomic_rc_box_acquire(copy));
		else
			sender->samples_dropped += window->total;
		g_mutex_unlock(&sender->lock);
		delivery__wake(sender->delivery);
	}
	g_atomic_rc_box_release_full(copy, free_window);
}

bool push__counters(struct push *push, enum receiver receiver, struct push_counters *counters)
{
	struct sender *sender = &push->senders[receiver];

	if (!sender->delivery)
		return false;
	g_mutex_lock(&sender->lock);
	*counters = sender->published;
	counters->samples_submitted += sender->samples_dropped;
	counters->samples_lost_queue_full += sender->samples_dropped;
	for (GList *link = sender->inbox.head; link; link = link->next) {
		const struct profile *window = *(struct profile **)link->data;

		counters->samples_submitted += window->total;
		counters->queue_samples += window->total;
		counters->queue_windows++;
	}
	g_mutex_unlock(&sender->lock);
	return true;
}

void push__close(struct push *push)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + FLUSH_NS;

	for (struct sender *sender = push->senders; sender < push->senders + RECEIVER_COUNT; sender++) {
		if (!sender->is_running)
			continue;
		g_mutex_lock(&sender->lock);
		sender->deadline_ns = deadline_ns;
		g_mutex_unlock(&sender->lock);
		delivery__wake(sender->delivery);
	}
	for (struct sender *sender = push->senders; sender < push->senders + RECEIVER_COUNT; sender++) {
		if (sender->is_running && !thread__join_by(sender->thread, deadline_ns + WAIT_FOR_DISK_NS)) {
			message("not all was sent or queued for %s: a disk or resolver did not answer in time",
				receiver__name(sender - push->senders));
			push->has_stuck_thread = true;
		}
		sender->is_running = false;
	}
}

void push__free(struct push *push)
{
	if (!push)
		return;
	push__close(push);
	if (push->has_stuck_thread)
		return;
	for (struct sender *sender = push->senders; sender < push->senders + RECEIVER_COUNT; sender++) {
		if (sender->delivery)
			g_mutex_clear(&sender->lock);
		delivery__free(sender->delivery);
	}
	g_free(push);
}
