/* SPDX-License-Identifier: MIT */
/*
 * Sends windows to Pyroscope and to an OTLP receiver (docs/push.md). Each receiver has its own thread and queue, so a
 * slow one delays neither the other nor the caller.
 */
#pragma once

#include "profile/profile.h"
#include "push/counters.h"
#include "push/options.h"
#include "util/error.h"

struct push;

/*
 * Validates the options, and removes the credentials from the environment. Call it once, even if no receiver is used:
 * after the options are read from the environment, and before a command is launched or a thread is started.
 */
bool push__check(const struct push_options *options, GError **error);

/* Starts a thread for each receiver that has a URL. Borrows only the unit from the options. */
struct push *push__open(const struct push_options *options, GError **error);

/* Copies the window, whose samples must have labels. Never waits for a disk or a network. */
void push__submit(struct push *push, const struct profile *window);

/* Any thread may call this until push__free(). Returns false if the receiver is not in use. */
bool push__counters(struct push *push, enum receiver receiver, struct push_counters *counters);

/* Sends what is queued for up to 5 seconds, ends the threads, and prints what was not sent. Freeing closes too. */
void push__close(struct push *push);
void push__free(struct push *push);
