/* SPDX-License-Identifier: MIT */
/* When to send, and how much at once, as a receiver's answers teach it. Times are by any steady clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/clock.h"

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define MAX_BACKOFF_NS (60 * NS_PER_SECOND)
#define MAX_RETRY_AFTER_NS (600 * NS_PER_SECOND)

#define MIN_REQUEST_BYTES 1024
/* After so long without a 413, the size of requests doubles, in case the limit was raised. */
#define REGROWTH_NS (60 * NS_PER_SECOND)

struct pacing {
	uint64_t most_bytes; /* set this, and leave the rest 0 */
	unsigned failures;   /* in a row */
	uint64_t backoff_until_ns;
	uint64_t asked_until_ns;
	uint64_t reduced_bytes;
	uint64_t reduced_at_ns;
};

/* `retry_after_ns` is 0 if the receiver did not say. */
void pacing__note_failure(struct pacing *pacing, uint64_t now_ns, uint64_t retry_after_ns);

/* Ends the backoff, but not a wait that the receiver asked for. */
void pacing__forgive(struct pacing *pacing);

uint64_t pacing__next_try(const struct pacing *pacing);

/* Halves the size of requests, down to MIN_REQUEST_BYTES. */
void pacing__note_too_large(struct pacing *pacing, uint64_t now_ns, uint64_t bytes);

uint64_t pacing__request_bytes(const struct pacing *pacing, uint64_t now_ns);
