/* SPDX-License-Identifier: MIT */
#include "session/dump.h"

#include "util/clock.h"

/* For a tick in each thread that is running, and for the unwind tables that those need. */
#define PATIENCE_NS (2 * NS_PER_SECOND)
#define GLANCE_NS (5 * NS_PER_MS)

int dump__take_stacks(struct session *session, uint64_t delay_ns)
{
	g_autoptr(GArray) pids = NULL;
	uint64_t deadline_ns;

	if (target__release(session->target))
		return -1;
	if (delay_ns)
		session__wait(session, clock_ns(CLOCK_MONOTONIC) + delay_ns, -1);
	pids = target__pids(session->target);
	recorder__list_threads(session->recorder, pids);
	deadline_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
	recorder__drain(session->recorder);
	while (!recorder__has_every_thread(session->recorder) && clock_ns(CLOCK_MONOTONIC) < deadline_ns &&
	       session__wait(session, clock_ns(CLOCK_MONOTONIC) + GLANCE_NS, -1) != SESSION_ENDED)
		recorder__drain(session->recorder);
	session__stop(session);
	return 0;
}
