/* SPDX-License-Identifier: MIT */
/* gzip compression. Like GLib's own allocations, it aborts if memory runs out. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <zlib.h>

/* zlib's levels. For a profile, the quick one takes less than half the time and a tenth more space. */
enum gzip_effort {
	GZIP_QUICK = 1,
	GZIP_THOROUGH = 6,
};

void gzip__begin(z_stream *gzip, enum gzip_effort effort);

/* Compresses the bytes into the stream, and leaves errors on that. The call with `is_last` frees what `gzip` holds. */
void gzip__write(z_stream *gzip, FILE *stream, const void *bytes, size_t size, bool is_last);

GBytes *gzip__compress(GBytes *plain);

/* Returns the uncompressed size that the stream claims in its trailer. */
uint32_t gzip__plain_size(GBytes *gzipped);

/* Returns NULL unless the input is exactly one undamaged stream of at most `limit` bytes. */
GBytes *gzip__expand(GBytes *gzipped, size_t limit);
