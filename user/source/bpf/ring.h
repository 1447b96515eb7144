/* SPDX-License-Identifier: MIT */
/* The reading end of the ring buffer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "records.h"

/* Past this, spooled records wait in the ring after all. */
#define MAX_SPOOL_BYTES (256u << 20)

typedef void record_handler(void *context, const struct record_header *record, size_t size);

struct ring;

/* The interval is that of ring__spool_during(). Returns NULL with errno set. */
struct ring *ring__open(int map_fd, uint64_t spool_interval_ns);
void ring__close(struct ring *ring);

/* Becomes readable when records should not wait. Samples can, and are there only when asked for. */
int ring__fd(const struct ring *ring);

/* Hands over waiting records in order, but not without end. Returns false if it left some. */
bool ring__drain(struct ring *ring, record_handler *handler, void *context);

/* Calls a function that may take long. Meanwhile a thread moves records into memory, for the next drain. */
void ring__spool_during(struct ring *ring, void (*work)(void *context), void *context);
