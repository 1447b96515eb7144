/* SPDX-License-Identifier: MIT */
/* The reading end of the BPF ring buffer. Records are copied out in batches, so that a slow reader does not fill it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring;

/* The map's descriptor becomes readable when records should not wait. Returns NULL with errno set. */
struct ring *ring__open(int map_fd, uint64_t spool_interval_ns);
void ring__close(struct ring *ring);

/* While spooling is on, a thread moves records into memory at each interval. Returns whether any are waiting there. */
bool ring__set_spooling(struct ring *ring, bool is_on);

/* Makes a batch of the waiting records, once the last batch is read. Returns false if it left some in the ring. */
bool ring__fetch(struct ring *ring);

/* Returns the next record of the batch, which lasts until the next call, or NULL at its end. */
const void *ring__next(struct ring *ring, size_t *size);
