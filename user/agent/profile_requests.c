/* SPDX-License-Identifier: MIT */
#include "agent/profile_requests.h"

#include <sys/eventfd.h>

#include "agent/stats.h"
#include "profile/merge.h"
#include "util/descriptor.h"

bool profile_requests__init(struct profile_requests *requests)
{
	*requests = (struct profile_requests){0};
	g_mutex_init(&requests->lock);
	g_cond_init(&requests->done);
	requests->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return requests->wake >= 0;
}

void profile_requests__clear(struct profile_requests *requests)
{
	close_if_open(&requests->wake);
	g_mutex_clear(&requests->lock);
	g_cond_clear(&requests->done);
}

struct profile *profile_requests__wait(struct profile_requests *requests, struct profile_request request)
{
	/* An abandoned request stays in the list for a second, which limits how often clients can force a slice. */
	gint64 next_check = g_get_monotonic_time() + G_TIME_SPAN_SECOND;
	bool is_busy;

	request.profile = profile__new();
	g_mutex_lock(&requests->lock);
	is_busy = requests->open.length >= MAX_PROFILE_REQUESTS;
	if (!is_busy && !requests->has_ended) {
		g_queue_push_tail(&requests->open, &request);
		agent_stats.http_profiles_running++;
		eventfd_write(requests->wake, 1);
		while (!request.is_done) {
			if (g_cond_wait_until(&requests->done, &requests->lock, next_check))
				continue;
			if (request.is_abandoned(request.context))
				break;
			next_check += G_TIME_SPAN_SECOND;
		}
		g_queue_remove(&requests->open, &request);
		agent_stats.http_profiles_running--;
	}
	g_mutex_unlock(&requests->lock);
	if (request.is_done && request.end_ns)
		return request.profile;
	profile__free(request.profile);
	errno = is_busy ? EBUSY : ECANCELED;
	return NULL;
}

uint64_t profile_requests__deadline(struct profile_requests *requests)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&requests->lock);
	uint64_t deadline_ns = UINT64_MAX;

	for (const GList *link = requests->open.head; link; link = link->next) {
		const struct profile_request *request = link->data;

		if (request->end_ns && !request->is_done)
			deadline_ns = MIN(deadline_ns, request->end_ns);
	}
	return deadline_ns;
}

void profile_requests__add_slice(struct profile_requests *requests, const struct profile *slice, uint64_t cut_ns,
				 bool is_last)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&requests->lock);

	eventfd_read(requests->wake, &(eventfd_t){0});
	for (const GList *link = requests->open.head; link; link = link->next) {
		struct profile_request *request = link->data;

		if (request->is_done)
			continue;
		if (request->end_ns)
			profile__append(request->profile, slice, request->service);
		else if (!is_last)
			request->end_ns = cut_ns + request->duration_ns;
		request->is_done = is_last || request->end_ns <= cut_ns;
	}
	requests->has_ended = is_last;
	g_cond_broadcast(&requests->done);
}
