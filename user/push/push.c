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

#define DEFAULT_TIMEOUT_NS (10 * NS_PER_SECOND)
/* Pyroscope allows a profile 4 MiB, but its rate limiter never lets more than 2 MiB through at once. */
#define DEFAULT_REQUEST_BYTES (1 << 20)
#define MAX_REQUEST_BYTES (64 << 20)
#define DEFAULT_QUEUE_BYTES (64 << 20)
#define FLUSH_NS (5 * NS_PER_SECOND)
#define WAIT_FOR_DISK_NS (5 * NS_PER_SECOND)

/* Windows wait for the thread only while it is held up by a disk, or by a terminal. */
#define MAX_ARRIVALS 64

struct sender {
	struct delivery *delivery; /* the thread's alone */
	pthread_t thread;
	bool is_open; /* started, and not yet closed */

	GMutex lock;                  /* for all below */
	GQueue arrivals;              /* of counted references to a pointer to a profile */
	uint64_t samples_turned_away; /* since the counters were published */
	struct push_counters counters;
	uint64_t deadline_ns; /* 0 until it is to close */
};

struct push {
	struct sender senders[RECEIVER_COUNT]; /* without a delivery if not in use */
	bool has_stuck_thread;
};

static struct push_options with_defaults(const struct push_options *given)
{
	struct push_options options = *given;

	options.timeout_ns = given->timeout_ns ? given->timeout_ns : DEFAULT_TIMEOUT_NS;
	options.request_bytes = given->request_bytes ? given->request_bytes : DEFAULT_REQUEST_BYTES;
	options.queue_bytes = given->queue_bytes ? given->queue_bytes : DEFAULT_QUEUE_BYTES;
	options.unit = given->unit ? given->unit : "samples";
	return options;
}

static int check_tenant(const char *tenant)
{
	bool is_valid = *tenant;

	for (const char *c = tenant; *c; c++)
		is_valid &= g_ascii_isgraph(*c);
	return is_valid ? 0 : fail("it takes printable ASCII without spaces", "cannot use '%s' as --tenant", tenant);
}

static int check_ca_file(const char *path)
{
	g_autofree char *content = NULL;

	if (access(path, R_OK))
		return fail(NULL, "cannot read --ca-file %s: %s", path, strerror(errno));
	if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) || !g_file_get_contents(path, &content, NULL, NULL) ||
	    !strstr(content, "CERTIFICATE-----"))
		return fail("it must be a file of certificates in PEM format", "--ca-file %s holds no certificate",
			    path);
	return 0;
}

static int check_receiver(enum receiver receiver, const struct push_options *options)
{
	const struct receiver_options *own = &options->receivers[receiver];
	struct endpoint *endpoint;

	if (!own->url && (own->token_file || own->basic_auth_file))
		return fail("give its URL too", "there is a file of credentials for --%s, which is not set",
			    receiver__name(receiver));
	if (!own->url)
		return 0;
	endpoint = endpoint__new(receiver, options);
	if (!endpoint)
		return -1;
	endpoint__free(endpoint);
	return 0;
}

int push__check(const struct push_options *given)
{
	struct push_options options = with_defaults(given);

	credentials__take_from_environment();
	if ((options.tenant && check_tenant(options.tenant)) || (options.ca_file && check_ca_file(options.ca_file)))
		return -1;
	if (options.request_bytes < MIN_REQUEST_BYTES || options.request_bytes > MAX_REQUEST_BYTES)
		return fail("give a size from 1K to 64M", "--push-request-size is out of range");
	for (enum receiver receiver = 0; receiver < RECEIVER_COUNT; receiver++) {
		if (check_receiver(receiver, &options))
			return -1;
	}
	return 0;
}

static void free_window(void *window)
{
	profile__free(*(struct profile **)window);
}

/* A window leaves the arrivals in the moment that it enters the counters, so that they always add up. */
static void publish(struct sender *sender, bool took_arrival)
{
	struct profile **taken;

	g_mutex_lock(&sender->lock);
	taken = took_arrival ? g_queue_pop_head(&sender->arrivals) : NULL;
	delivery__count_turned_away(sender->delivery, sender->samples_turned_away);
	sender->samples_turned_away = 0;
	sender->counters = delivery__counters(sender->delivery);
	g_mutex_unlock(&sender->lock);
	if (taken)
		g_atomic_rc_box_release_full(taken, free_window);
}

/* Returns the deadline, if there is one and nothing has arrived that is still to be taken. */
static uint64_t take_arrivals(struct sender *sender)
{
	for (;;) {
		struct profile **window;
		uint64_t deadline_ns;

		g_mutex_lock(&sender->lock);
		window = g_queue_peek_head(&sender->arrivals);
		deadline_ns = sender->deadline_ns;
		g_mutex_unlock(&sender->lock);
		if (!window)
			return deadline_ns;
		delivery__add(sender->delivery, *window);
		publish(sender, true);
	}
}

static void take_step(struct sender *sender, uint64_t deadline_ns)
{
	uint64_t next_ns = delivery__step(sender->delivery);

	publish(sender, false);
	delivery__wait(sender->delivery, MIN(next_ns, deadline_ns));
}

static void *run(void *context)
{
	struct sender *sender = context;
	uint64_t deadline_ns;
	sigset_t signals;

	/* TLS libraries write to a closed connection without holding SIGPIPE back. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	while (!(deadline_ns = take_arrivals(sender)))
		take_step(sender, UINT64_MAX);
	delivery__hurry(sender->delivery);
	while (delivery__is_worth_going_on(sender->delivery, deadline_ns))
		take_step(sender, deadline_ns);
	delivery__finish(sender->delivery);
	publish(sender, false);
	return NULL;
}

static int start(struct sender *sender, enum receiver receiver, const struct push_options *options)
{
	sender->delivery = delivery__new(receiver, options);
	if (!sender->delivery)
		return -1;
	g_mutex_init(&sender->lock);
	sender->counters = delivery__counters(sender->delivery);
	sender->is_open = !thread__start(&sender->thread, receiver__name(receiver), run, sender);
	return sender->is_open ? 0 : -1;
}

struct push *push__open(const struct push_options *given)
{
	struct push_options options = with_defaults(given);
	struct push *push = g_new0(struct push, 1);

	for (enum receiver receiver = 0; push && receiver < RECEIVER_COUNT; receiver++) {
		if (options.receivers[receiver].url && start(&push->senders[receiver], receiver, &options))
			g_clear_pointer(&push, push__free);
	}
	return push;
}

static void hand_over(struct sender *sender, struct profile **window)
{
	g_mutex_lock(&sender->lock);
	if (sender->arrivals.length < MAX_ARRIVALS)
		g_queue_push_tail(&sender->arrivals, g_atomic_rc_box_acquire(window));
	else
		sender->samples_turned_away += (*window)->total;
	g_mutex_unlock(&sender->lock);
	delivery__wake(sender->delivery);
}

void push__submit(struct push *push, const struct profile *window)
{
	struct profile **copy = NULL;

	for (struct sender *sender = push->senders; sender < push->senders + RECEIVER_COUNT; sender++) {
		if (!sender->is_open || !window->total)
			continue;
		if (!copy) {
			copy = g_atomic_rc_box_new(struct profile *);
			*copy = parts__name_files(window);
		}
		hand_over(sender, copy);
	}
	if (copy)
		g_atomic_rc_box_release_full(copy, free_window);
}

bool push__counters(struct push *push, enum receiver receiver, struct push_counters *counters)
{
	struct sender *sender = &push->senders[receiver];

	if (!sender->delivery)
		return false;
	g_mutex_lock(&sender->lock);
	*counters = sender->counters;
	counters->samples_submitted += sender->samples_turned_away;
	counters->samples_lost_queue_full += sender->samples_turned_away;
	for (GList *link = sender->arrivals.head; link; link = link->next) {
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
		if (!sender->is_open)
			continue;
		g_mutex_lock(&sender->lock);
		sender->deadline_ns = deadline_ns;
		g_mutex_unlock(&sender->lock);
		delivery__wake(sender->delivery);
	}
	for (struct sender *sender = push->senders; sender < push->senders + RECEIVER_COUNT; sender++) {
		if (sender->is_open && !thread__join_by(sender->thread, deadline_ns + WAIT_FOR_DISK_NS)) {
			message("not all was sent or queued for %s: a disk or resolver did not answer in time",
				receiver__name(sender - push->senders));
			push->has_stuck_thread = true;
		}
		sender->is_open = false;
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
