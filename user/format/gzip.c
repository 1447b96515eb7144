/* SPDX-License-Identifier: MIT */
#include "format/gzip.h"

#include <libdeflate.h>
#include <stdbool.h>
#include <string.h>
#include <zlib.h>

#define WINDOW_BITS_FOR_GZIP (MAX_WBITS + 16)
#define MEMORY_LEVEL 8 /* zlib's default */

/* Kept, since a new one's pages are a quarter of the cost of compressing a window of the agent. */
static GPrivate quick_compressor = G_PRIVATE_INIT((GDestroyNotify)libdeflate_free_compressor);

/* libdeflate takes half of zlib's time, but only what is whole in memory. */
static GBytes *compress_whole(const void *bytes, size_t size, enum gzip_effort effort)
{
	struct libdeflate_compressor *compressor = effort == GZIP_QUICK ? g_private_get(&quick_compressor) : NULL;
	size_t room;
	void *compressed;

	if (!compressor && !(compressor = libdeflate_alloc_compressor(effort)))
		g_error("out of memory");
	room = libdeflate_gzip_compress_bound(compressor, size);
	compressed = g_malloc(room);
	size = libdeflate_gzip_compress(compressor, bytes, size, compressed, room);
	if (effort == GZIP_QUICK)
		g_private_set(&quick_compressor, compressor);
	else
		libdeflate_free_compressor(compressor);
	return g_bytes_new_take(g_realloc(compressed, size), size);
}

static void compress_part(struct gzip_writer *writer, const void *bytes, size_t size, int flush)
{
	uint8_t compressed[BUFSIZ];

	writer->zlib->next_in = (uint8_t *)bytes;
	writer->zlib->avail_in = size;
	do {
		writer->zlib->next_out = compressed;
		writer->zlib->avail_out = sizeof(compressed);
		deflate(writer->zlib, flush);
		fwrite(compressed, 1, sizeof(compressed) - writer->zlib->avail_out, writer->stream);
	} while (!writer->zlib->avail_out);
}

void gzip_writer__add(struct gzip_writer *writer, const void *bytes, size_t size)
{
	if (!writer->zlib) {
		writer->zlib = g_new0(z_stream, 1);
		if (deflateInit2(writer->zlib, writer->effort, Z_DEFLATED, WINDOW_BITS_FOR_GZIP, MEMORY_LEVEL,
				 Z_DEFAULT_STRATEGY) != Z_OK)
			g_error("out of memory");
	}
	compress_part(writer, bytes, size, Z_NO_FLUSH);
}

void gzip_writer__finish(struct gzip_writer *writer, const void *bytes, size_t size)
{
	if (writer->zlib) {
		compress_part(writer, bytes, size, Z_FINISH);
		deflateEnd(writer->zlib);
		g_clear_pointer(&writer->zlib, g_free);
	} else {
		g_autoptr(GBytes) whole = compress_whole(bytes, size, writer->effort);

		fwrite(g_bytes_get_data(whole, NULL), 1, g_bytes_get_size(whole), writer->stream);
	}
}

GBytes *gzip__compress(GBytes *plain)
{
	return compress_whole(g_bytes_get_data(plain, NULL), g_bytes_get_size(plain), GZIP_THOROUGH);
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
