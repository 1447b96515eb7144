/* SPDX-License-Identifier: MIT */
/* gzip. Like GLib's own allocations, it does not go on without memory. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

/* Levels. For a profile, the quick one takes half the time and a tenth more room. */
enum gzip_effort {
	GZIP_QUICK = 1,
	GZIP_THOROUGH = 6,
};

/* Compresses into the stream, whose errors are left for the caller to find. Set the first two members to begin. */
struct gzip_writer {
	FILE *stream;
	enum gzip_effort effort;
	struct z_stream_s *zlib;
};

void gzip_writer__add(struct gzip_writer *writer, const void *bytes, size_t size);

/* Adds the last bytes, and leaves the stream open. It is quickest if they are the only ones. */
void gzip_writer__finish(struct gzip_writer *writer, const void *bytes, size_t size);

/* The rest is for what is whole in memory. */
GBytes *gzip__compress(GBytes *plain);

/* What the stream says of itself. */
uint32_t gzip__plain_size(GBytes *gzipped);

/* Returns NULL unless it is one sound stream, of `limit` bytes at most. */
GBytes *gzip__expand(GBytes *gzipped, size_t limit);
