/* SPDX-License-Identifier: MIT */
/* The thread that writes windows to the store. It holds them in memory while the disk is slow or full. */
#pragma once

#include "agent/store.h"

/* When more windows than this wait, or they take more than 32 MiB, the oldest is dropped. */
#define MAX_WAITING_WINDOWS 360

struct writer;

/* Takes over the store, even on failure. */
struct writer *writer__start(struct store *store, GError **error);

/* Never waits for the disk. Windows that could not be written are tried again with each new one. */
void writer__submit(struct writer *writer, struct window *window);

/* Ends the thread and frees the writer, or leaves both behind if the disk hangs. Fails if any window is unwritten. */
bool writer__close(struct writer *writer, GError **error);
