/* SPDX-License-Identifier: MIT */
#include "push/delivery.h"

#include <inttypes.h>
#include <string.h>

#include "push/endpoint.h"
#include "push/pacing.h"
#include "push/parts.h"
#include "push/queue.h"
#include "push/series.h"
#include "util/message.h"

/* Pyroscope's limit, which also holds where OTLP leads to it. */
#define MAX_REQUEST_SHARES 16000
#define MIN_SHARE_BYTES 8

/* A window that is put off so often lets the others pass, in case it is the cause. */
#define PATIENCE 3
/* A window of which so many parts in a row are rejected is given up. */
#define MAX_REJECTIONS 8

#define MESSAGE_INTERVAL_NS (60 * NS_PER_SECOND)
#define NEVER UINT64_MAX

enum topic {
	TOPIC_FAILURE,
	TOPIC_REJECTED,
	TOPIC_REMARK,
	TOPIC_FULL,
	TOPIC_EXPIRED,
	TOPIC_DAMAGED,
	TOPIC_DISK,
	TOPICS
};

/* The part of a window that is on its way. */
struct flight {
	uint32_t shares;
	uint64_t samples;
	uint64_t plain_bytes;
	uint64_t body_bytes;
};

struct delivery {
	struct endpoint *endpoint;
	struct queue *queue;
	struct series *series; /* NULL if the protocol has none */
	uint64_t queue_bytes;
	const char *unit;
	struct pacing pacing;
	struct push_counters counters;

	struct entry *entry;    /* that is being sent, or NULL */
	struct profile *window; /* its content */
	struct flight flight;   /* without shares between requests */
	uint32_t most_shares;   /* in a request of this window */
	unsigned rejections;

	uint64_t quiet_until_ns[TOPICS];
	bool told_of_failure;
};

static uint64_t now(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

/* Returns whether it was said. The counters have what was not. */
G_GNUC_PRINTF(4, 5)
static bool tell(struct delivery *delivery, enum topic topic, const char *remedy, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list arguments;

	if (now() < delivery->quiet_until_ns[topic])
		return false;
	delivery->quiet_until_ns[topic] = now() + MESSAGE_INTERVAL_NS;
	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	message__with_remedy(remedy, "%s: %s", delivery->endpoint->address.shown, text);
	return true;
}

static void put_down(struct delivery *delivery)
{
	g_clear_pointer(&delivery->window, profile__free);
	delivery->entry = NULL;
	delivery->flight = (struct flight){0};
	delivery->rejections = 0;
}

/* Adds what is left of the entry to `counter`. */
static void drop(struct delivery *delivery, struct entry *entry, uint64_t *counter)
{
	*counter += entry->progress.samples_left;
	if (entry == delivery->entry)
		put_down(delivery);
	queue__remove(delivery->queue, entry);
}

/* The newest window stays whatever its size, and so does one that is on its way. */
static void keep_within_bound(struct delivery *delivery)
{
	struct queue *queue = delivery->queue;

	for (GList *link = queue->entries.head; link && link->next && queue->bytes > delivery->queue_bytes;) {
		struct entry *entry = link->data;

		link = link->next;
		if (entry == delivery->entry && delivery->flight.shares)
			continue;
		drop(delivery, entry, &delivery->counters.samples_lost_queue_full);
		tell(delivery, TOPIC_FULL, "a larger --push-queue-size bridges a longer outage",
		     "the queue is full, so the oldest windows are dropped");
	}
}

struct delivery *delivery__new(enum receiver receiver, const struct push_options *options)
{
	struct delivery *delivery = g_new0(struct delivery, 1);

	delivery->endpoint = endpoint__new(receiver, options);
	delivery->queue = delivery->endpoint ? queue__open(options->queue_directory, receiver__name(receiver)) : NULL;
	if (!delivery->queue) {
		delivery__free(delivery);
		return NULL;
	}
	if (delivery->endpoint->address.is_exposed && credentials__header(delivery->endpoint->credentials))
		message__with_remedy("use https:// unless you trust the network",
				     "%s: the credentials travel unencrypted", delivery->endpoint->address.shown);
	delivery->series = delivery->endpoint->protocol->has_series ? series__new() : NULL;
	delivery->queue_bytes = options->queue_bytes;
	delivery->unit = options->unit;
	delivery->pacing.most_bytes = options->request_bytes;
	delivery->counters.samples_recovered = delivery->queue->samples;
	keep_within_bound(delivery);
	return delivery;
}

void delivery__free(struct delivery *delivery)
{
	if (!delivery)
		return;
	put_down(delivery);
	series__free(delivery->series);
	queue__free(delivery->queue);
	endpoint__free(delivery->endpoint);
	g_free(delivery);
}

void delivery__add(struct delivery *delivery, const struct profile *window)
{
	struct profile *fitted =
		delivery->series ? series__fit(delivery->series, window, now(), &delivery->counters) : NULL;
	int result = queue__add(delivery->queue, fitted ? fitted : window);

	profile__free(fitted);
	delivery->counters.samples_submitted += window->total;
	if (result) {
		delivery->counters.queue_write_failures++;
		tell(delivery, TOPIC_DISK, NULL, "cannot write to the queue, so windows wait in memory: %s",
		     g_strerror(-result));
	}
	keep_within_bound(delivery);
}

void delivery__count_turned_away(struct delivery *delivery, uint64_t samples)
{
	delivery->counters.samples_submitted += samples;
	delivery->counters.samples_lost_queue_full += samples;
}

static struct entry *next_entry(const struct queue *queue)
{
	struct entry *best = NULL;

	for (GList *link = queue->entries.head; link && !(best && best->refusals < PATIENCE); link = link->next) {
		struct entry *entry = link->data;

		if (!best || entry->refusals < best->refusals)
			best = entry;
	}
	return best;
}

/* Takes up the next window, unless it is to be dropped or cannot be read yet. */
static void pick_up(struct delivery *delivery)
{
	struct entry *entry = next_entry(delivery->queue);
	g_autoptr(GError) error = NULL;

	delivery->entry = entry;
	delivery->most_shares = MAX_REQUEST_SHARES;
	delivery->window = queue__read(delivery->queue, entry, &error);
	if (!delivery->window && queue__error_may_pass(error)) {
		tell(delivery, TOPIC_DISK, NULL, "cannot read the queue, and will try again: %s", error->message);
		entry->refusals++;
		pacing__note_failure(&delivery->pacing, now(), 0);
		put_down(delivery);
	} else if (!delivery->window) {
		tell(delivery, TOPIC_DAMAGED, NULL, "dropping %s from the queue: %s",
		     entry->file ? entry->file : "a window", error->message);
		drop(delivery, entry, &delivery->counters.samples_lost_damaged);
	}
}

/* Pyroscope takes profiles of one series and one millisecond for replicas, and shows only one. So parts start apart. */
static struct request encode_part(struct delivery *delivery, uint32_t count)
{
	const struct progress *progress = &delivery->entry->progress;
	const struct labelled_sample *first =
		&g_array_index(delivery->window->samples, struct labelled_sample, progress->shares_done);
	struct profile *part = parts__take(delivery->window, first, count, false);
	struct request request;

	part->start_ns += progress->requests_done * NS_PER_MS;
	request = delivery->endpoint->protocol->encode(part);
	delivery->flight = (struct flight){.shares = count,
					   .samples = part->total,
					   .plain_bytes = request.plain_bytes,
					   .body_bytes = g_bytes_get_size(request.body)};
	profile__free(part);
	return request;
}

/* The same progress and limit give the same request, so that a receiver can recognise one that it has had. */
static void send_part(struct delivery *delivery)
{
	uint64_t limit = pacing__request_bytes(&delivery->pacing, now());
	uint64_t left = delivery->window->samples->len - delivery->entry->progress.shares_done;
	uint32_t count = MIN(left, MIN(delivery->most_shares, limit / MIN_SHARE_BYTES));
	struct request request = encode_part(delivery, count);

	while (request.plain_bytes > limit && count > 1) {
		/* Aimed a tenth lower, since stacks share their names, and fewer of them share less. */
		count = MAX(count * (limit - limit / 10) / request.plain_bytes, 1);
		g_bytes_unref(request.body);
		request = encode_part(delivery, count);
	}
	delivery->counters.requests++;
	endpoint__send(delivery->endpoint, request.body);
	g_bytes_unref(request.body);
}

/* Adds the part's samples to `counter`. */
static void settle_part(struct delivery *delivery, uint64_t *counter)
{
	struct progress progress = delivery->entry->progress;

	progress.samples_left -= delivery->flight.samples;
	progress.shares_done += delivery->flight.shares;
	progress.requests_done++;
	if (!progress.samples_left) {
		drop(delivery, delivery->entry, counter);
		return;
	}
	*counter += delivery->flight.samples;
	delivery->entry->refusals = 0;
	queue__note_progress(delivery->queue, delivery->entry, &progress);
}

static void note_accepted(struct delivery *delivery, const struct outcome *outcome)
{
	if (delivery->told_of_failure)
		message("%s: sending works again", delivery->endpoint->address.shown);
	delivery->told_of_failure = false;
	if (outcome->rejected_profiles)
		tell(delivery, TOPIC_REJECTED, NULL, "it dropped %" PRIu64 " of a request's profiles: %s",
		     outcome->rejected_profiles, outcome->reason ? outcome->reason : "no reason given");
	else if (outcome->reason)
		tell(delivery, TOPIC_REMARK, NULL, "it warns: %s", outcome->reason);
	delivery->counters.profiles_rejected += outcome->rejected_profiles;
	delivery->counters.sent_bytes += delivery->flight.body_bytes;
	delivery->rejections = 0;
	pacing__forgive(&delivery->pacing);
	settle_part(delivery, &delivery->counters.samples_sent);
}

static void note_failure(struct delivery *delivery, const struct outcome *outcome)
{
	delivery->told_of_failure |=
		tell(delivery, TOPIC_FAILURE, outcome->remedy, "cannot send, and will try again: %s", outcome->reason);
	delivery->counters.requests_failed++;
	delivery->entry->refusals += outcome->reception == RECEPTION_LATER;
	pacing__note_failure(&delivery->pacing, now(), outcome->retry_after_ns);
	put_down(delivery);
}

/* This host's clock may be ahead, so it only explains a rejection. The receiver decides what is too old. */
static bool has_expired(const struct protocol *protocol, const struct profile *window)
{
	return protocol->max_age_ns && window->start_ns + protocol->max_age_ns < clock_ns(CLOCK_REALTIME);
}

static void note_rejected(struct delivery *delivery, const struct outcome *outcome)
{
	pacing__forgive(&delivery->pacing);
	if (has_expired(delivery->endpoint->protocol, delivery->window)) {
		tell(delivery, TOPIC_EXPIRED, outcome->remedy, "dropping old windows that it rejects: %s",
		     outcome->reason);
		drop(delivery, delivery->entry, &delivery->counters.samples_lost_expired);
		return;
	}
	tell(delivery, TOPIC_REJECTED, outcome->remedy, "samples were rejected, and are dropped: %s", outcome->reason);
	if (++delivery->rejections < MAX_REJECTIONS)
		settle_part(delivery, &delivery->counters.samples_lost_rejected);
	else
		drop(delivery, delivery->entry, &delivery->counters.samples_lost_rejected);
}

/* Below the least size that is remembered, only the window at hand is split further. */
static void note_too_large(struct delivery *delivery, const struct outcome *outcome)
{
	const struct flight *flight = &delivery->flight;

	delivery->counters.requests_too_large++;
	if (flight->shares == 1)
		note_rejected(delivery, outcome);
	else if (flight->plain_bytes > MIN_REQUEST_BYTES)
		pacing__note_too_large(&delivery->pacing, now(), flight->plain_bytes);
	else
		delivery->most_shares = flight->shares / 2;
}

static void note_outcome(struct delivery *delivery, const struct outcome *outcome)
{
	switch (outcome->reception) {
	case RECEPTION_ACCEPTED:
		note_accepted(delivery, outcome);
		break;
	case RECEPTION_NO_ANSWER:
	case RECEPTION_LATER:
		note_failure(delivery, outcome);
		break;
	case RECEPTION_TOO_LARGE:
		note_too_large(delivery, outcome);
		break;
	case RECEPTION_REJECTED:
		note_rejected(delivery, outcome);
		break;
	}
	delivery->flight = (struct flight){0};
}

uint64_t delivery__step(struct delivery *delivery)
{
	struct outcome outcome;

	if (delivery->flight.shares) {
		if (!endpoint__advance(delivery->endpoint, &outcome))
			return NEVER;
		note_outcome(delivery, &outcome);
		g_free(outcome.reason);
	} else if (!delivery->queue->entries.length) {
		return NEVER;
	} else if (now() < pacing__next_try(&delivery->pacing)) {
		return pacing__next_try(&delivery->pacing);
	} else if (delivery->entry) {
		send_part(delivery);
	} else {
		pick_up(delivery);
	}
	return 0;
}

void delivery__wait(struct delivery *delivery, uint64_t until_ns)
{
	uint64_t now_ns = now();

	if (until_ns > now_ns)
		http__wait(delivery->endpoint->http, until_ns - now_ns);
}

void delivery__wake(struct delivery *delivery)
{
	http__wake(delivery->endpoint->http);
}

void delivery__hurry(struct delivery *delivery)
{
	pacing__forgive(&delivery->pacing);
}

/* What is safe on disk is not worth a second try. */
bool delivery__is_worth_going_on(const struct delivery *delivery, uint64_t deadline_ns)
{
	if (!delivery->queue->entries.length || MAX(now(), pacing__next_try(&delivery->pacing)) >= deadline_ns)
		return false;
	return !delivery->pacing.failures || !delivery->queue->parent || delivery->counters.queue_write_failures;
}

void delivery__finish(struct delivery *delivery)
{
	struct queue *queue = delivery->queue;
	const char *shown = delivery->endpoint->address.shown;

	put_down(delivery);
	queue__save(queue);
	for (GList *link = queue->entries.head; link;) {
		struct entry *entry = link->data;

		link = link->next;
		if (!entry->file)
			drop(delivery, entry, &delivery->counters.samples_lost_at_exit);
	}
	if (queue->samples)
		message("%s: %" PRIu64 " %s stay queued for the next run", shown, queue->samples, delivery->unit);
#define X(name, meaning)                                                                             \
	if (delivery->counters.name)                                                                 \
		message("%s: lost %" PRIu64 " %s%s", shown, delivery->counters.name, delivery->unit, \
			strchr(meaning, ' '));
	PUSH_LOSS_COUNTERS(X)
#undef X
}

struct push_counters delivery__counters(const struct delivery *delivery)
{
	struct push_counters counters = delivery->counters;

	counters.queue_windows = delivery->queue->entries.length;
	counters.queue_samples = delivery->queue->samples;
	counters.queue_bytes = delivery->queue->bytes;
	return counters;
}
