/* SPDX-License-Identifier: MIT */
/*
 * Sends one receiver's queue: splits windows into requests, retries them, and counts every sample as sent, queued or
 * lost. It is the body of that receiver's thread, so it prints its own warnings.
 */
#pragma once

#include "profile/profile.h"
#include "push/counters.h"
#include "push/options.h"
#include "util/error.h"

#define DELIVERY_NOT_CLOSING UINT64_MAX

struct delivery;

struct delivery *delivery__new(enum receiver receiver, const struct push_options *options, GError **error);
void delivery__free(struct delivery *delivery);

/*
 * Calls `poll` between steps, also while a request is pending, so that it can add windows and copy the counters. `poll`
 * returns DELIVERY_NOT_CLOSING, or the time on CLOCK_MONOTONIC by which this must return. What is still queued then is
 * saved or reported as lost.
 */
void delivery__run(struct delivery *delivery, uint64_t (*poll)(void *context), void *context);

/* Makes delivery__run() call `poll` soon. This is the only function that other threads may call. */
void delivery__wake(struct delivery *delivery);

void delivery__add(struct delivery *delivery, const struct profile *window);

/* The caller may add the samples that it had to drop. */
struct push_counters *delivery__counters(struct delivery *delivery);
