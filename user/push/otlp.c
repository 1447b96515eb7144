/* SPDX-License-Identifier: MIT */
/* OTLP over HTTP, with binary protocol buffers. */
#include "format/otlp.h"

#include <zlib.h>

#include "otlp.pb-c.h"
#include "push/protocol.h"

#define MEDIA_TYPE "application/x-protobuf"
#define WITH_GZIP_HEADER 16

static GBytes *gzip(GBytes *plain)
{
	z_stream stream = {.next_in = (uint8_t *)g_bytes_get_data(plain, NULL), .avail_in = g_bytes_get_size(plain)};
	uint8_t *bytes;

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		g_error("out of memory");
	stream.avail_out = deflateBound(&stream, stream.avail_in);
	stream.next_out = bytes = g_malloc(stream.avail_out);
	deflate(&stream, Z_FINISH);
	deflateEnd(&stream);
	return g_bytes_new_take(bytes, stream.total_out);
}

static struct request encode(const struct profile *part)
{
	g_autoptr(GBytes) plain = otlp__encode(part);

	return (struct request){.body = gzip(plain), .plain_bytes = g_bytes_get_size(plain)};
}

static bool is_retried(long status)
{
	return status == 429 || status == 502 || status == 503 || status == 504;
}

static char *copy_unless_empty(const char *text)
{
	return *text ? g_strdup(text) : NULL;
}

static struct remark read_answer(const struct answer *answer)
{
	const uint8_t *bytes = (const uint8_t *)answer->body->str;
	struct remark remark = {0};

	if (!g_str_has_prefix(answer->type, MEDIA_TYPE))
		return remark;
	if (answer__is_success(answer)) {
		Otlp__Response *response = otlp__response__unpack(NULL, answer->body->len, bytes);

		if (response && response->partial_success) {
			remark.text = copy_unless_empty(response->partial_success->message);
			remark.rejected_profiles = CLAMP(response->partial_success->rejected_profiles, 0, UINT32_MAX);
		}
		otlp__response__free_unpacked(response, NULL);
	} else {
		Otlp__Status *status = otlp__status__unpack(NULL, answer->body->len, bytes);

		remark.text = status ? copy_unless_empty(status->message) : NULL;
		otlp__status__free_unpacked(status, NULL);
	}
	return remark;
}

const struct protocol otlp_protocol = {
	.name = "otlp",
	.path = "/v1development/profiles",
	.headers = {"Content-Type: " MEDIA_TYPE, "Content-Encoding: gzip"},
	.encode = encode,
	.is_retried = is_retried,
	.read_answer = read_answer,
};
