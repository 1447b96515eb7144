/* SPDX-License-Identifier: MIT */
/* gzip, of what is whole in memory. */
#pragma once

#include <glib.h>
#include <stdint.h>

GBytes *gzip__compress(GBytes *plain);

/* What the stream says of itself. */
uint32_t gzip__plain_size(GBytes *gzipped);

/* Returns NULL unless it is one sound stream, of `limit` bytes at most. */
GBytes *gzip__expand(GBytes *gzipped, size_t limit);
