/* SPDX-License-Identifier: MIT */
#include "format/gzip.h"

#include <string.h>

#define WINDOW_BITS_FOR_GZIP (MAX_WBITS + 16)
#define MEMORY_LEVEL 8 /* zlib's default */

void gzip__begin(z_stream *gzip, enum gzip_effort effort)
{
	*gzip = (z_stream){0};
	if (deflateInit2(gzip, effort, Z_DEFLATED, WINDOW_BITS_FOR_GZIP, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("out of memory");
}

void gzip__write(z_stream *gzip, FILE *stream, const void *bytes, size_t size, bool is_last)
{
	uint8_t compressed[BUFSIZ];

	gzip->next_in = (uint8_t *)bytes;
	gzip->avail_in = size;
	do {
		gzip->next_out = compressed;
		gzip->avail_out = sizeof(compressed);
		deflate(gzip, is_last ? Z_FINISH : Z_NO_FLUSH);
		fwrite(compressed, 1, sizeof(compressed) - gzip->avail_out, stream);
	} while (!gzip->avail_out);
	if (is_last)
		deflateEnd(gzip);
}

GBytes *gzip__compress(GBytes *plain)
{
	z_stream gzip;
	uint8_t *compressed;

	gzip__begin(&gzip, GZIP_THOROUGH);
	gzip.next_in = (uint8_t *)g_bytes_get_data(plain, NULL);
	gzip.avail_in = g_bytes_get_size(plain);
	gzip.avail_out = deflateBound(&gzip, gzip.avail_in);
	gzip.next_out = compressed = g_malloc(gzip.avail_out);
	deflate(&gzip, Z_FINISH);
	deflateEnd(&gzip);
	return g_bytes_new_take(g_realloc(compressed, gzip.total_out), gzip.total_out);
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
	z_stream stream = {.next_in = (uint8_t *)g_bytes_get_data(gzipped, NULL),
			   .avail_in = g_bytes_get_size(gzipped)};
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
