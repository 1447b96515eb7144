/* SPDX-License-Identifier: MIT */
#include "push/pacing.h"

#include <glib.h>

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define MAX_BACKOFF_NS (60 * NS_PER_SECOND)
#define MAX_RETRY_AFTER_NS (600 * NS_PER_SECOND)
#define MAX_DOUBLINGS 24

/* Both waits have jitter, so that hosts that failed together do not all retry together. */
void pacing__note_failure(struct pacing *pacing, uint64_t now_ns, uint64_t retry_after_ns)
{
	uint64_t backoff_ns = MIN(FIRST_BACKOFF_NS << MIN(pacing->failures, MAX_DOUBLINGS), MAX_BACKOFF_NS);
	double asked_ns = (double)MIN(retry_after_ns, MAX_RETRY_AFTER_NS);

	pacing->failures++;
	pacing->backoff_until_ns = now_ns + (uint64_t)((double)backoff_ns * g_random_double_range(0.5, 1));
	pacing->retry_after_until_ns = now_ns + (uint64_t)(asked_ns * g_random_double_range(1, 1.1));
}

void pacing__reset_backoff(struct pacing *pacing)
{
	pacing->failures = 0;
	pacing->backoff_until_ns = 0;
}

uint64_t pacing__next_try(const struct pacing *pacing)
{
	return MAX(pacing->backoff_until_ns, pacing->retry_after_until_ns);
}

void pacing__note_too_large(struct pacing *pacing, uint64_t now_ns, uint64_t bytes)
{
	pacing->reduced_bytes = MAX(bytes / 2, MIN_REQUEST_BYTES);
	pacing->reduced_at_ns = now_ns;
}

uint64_t pacing__request_bytes(const struct pacing *pacing, uint64_t now_ns)
{
	uint64_t doublings = MIN((now_ns - pacing->reduced_at_ns) / REGROWTH_NS, MAX_DOUBLINGS);

	return pacing->reduced_bytes ? MIN(pacing->reduced_bytes << doublings, pacing->max_bytes) : pacing->max_bytes;
}
