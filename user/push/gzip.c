/* SPDX-License-Identifier: MIT */
#include "push/gzip.h"

#include <stdbool.h>
#include <string.h>
#include <zlib.h>

#define WINDOW_BITS_FOR_GZIP (MAX_WBITS + 16)

static z_stream stream_of(GBytes *input)
{
	return (z_stream){.next_in = (uint8_t *)g_bytes_get_data(input, NULL), .avail_in = g_bytes_get_size(input)};
}

GBytes *gzip__compress(GBytes *plain)
{
	z_stream stream = stream_of(plain);
	uint8_t *bytes;

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, WINDOW_BITS_FOR_GZIP, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("out of memory");
	stream.avail_out = deflateBound(&stream, stream.avail_in);
	stream.next_out = bytes = g_malloc(stream.avail_out);
	deflate(&stream, Z_FINISH);
	deflateEnd(&stream);
	return g_bytes_new_take(bytes, stream.total_out);
}

uint32_t gzip__plain_size(GBytes *gzipped)
{
	size_t size;
	const char *bytes = g_bytes_get_data(gzipped, &size);
	uint32_t trailer = 0;

	if (size >= sizeof(trailer))
		memcpy(&trailer, bytes + size - sizeof(trailer), sizeof(trailer));
	return GUINT32_FROM_LE(trailer);
}

GBytes *gzip__expand(GBytes *gzipped, size_t limit)
{
	z_stream stream = stream_of(gzipped);
	g_autofree uint8_t *bytes = NULL;
	bool is_sound;

	stream.avail_out = gzip__plain_size(gzipped);
	if (!stream.avail_out || stream.avail_out > limit)
		return NULL;
	if (inflateInit2(&stream, WINDOW_BITS_FOR_GZIP) != Z_OK)
		g_error("out of memory");
	stream.next_out = bytes = g_malloc(stream.avail_out);
	is_sound = inflate(&stream, Z_FINISH) == Z_STREAM_END && !stream.avail_in;
	inflateEnd(&stream);
	return is_sound ? g_bytes_new_take(g_steal_pointer(&bytes), stream.total_out) : NULL;
}
