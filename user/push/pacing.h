/* SPDX-License-Identifier: MIT */
/* When a request may be sent and how large it may be, from the receiver's earlier responses. Times are monotonic. */
#pragma once

#include "util/clock.h"

#define MIN_REQUEST_BYTES 1024
/* The size limit doubles for each such interval without a 413, in case the receiver's own limit was raised. */
#define REGROWTH_NS (60 * NS_PER_SECOND)

struct pacing {
	uint64_t max_bytes; /* the owner sets this, and zeroes the rest */
	unsigned failures;  /* in a row */
	uint64_t backoff_until_ns;
	uint64_t retry_after_until_ns;
	uint64_t reduced_bytes;
	uint64_t reduced_at_ns;
};

/* Backs off exponentially. `retry_after_ns` is from the Retry-After header, or 0. */
void pacing__note_failure(struct pacing *pacing, uint64_t now_ns, uint64_t retry_after_ns);

/* Ends the backoff, but not a wait that the receiver asked for. */
void pacing__reset_backoff(struct pacing *pacing);
uint64_t pacing__next_try(const struct pacing *pacing);

/* Limits requests to half of the `bytes` that got a 413, but not to less than MIN_REQUEST_BYTES. */
void pacing__note_too_large(struct pacing *pacing, uint64_t now_ns, uint64_t bytes);
uint64_t pacing__request_bytes(const struct pacing *pacing, uint64_t now_ns);
