/* SPDX-License-Identifier: MIT */
/* OTLP over HTTP, with binary protocol buffers. */
#include "format/format.h"
#include "format/gzip.h"
#include "format/wire.h"
#include "push/protocol.h"

#define MEDIA_TYPE "application/x-protobuf"

/* Field numbers in the response to an export, and in google.rpc.Status, which is the body of a refusal. */
#define RESPONSE_PARTIAL_SUCCESS 1
#define PARTIAL_SUCCESS_REJECTED 1
#define MESSAGE 2 /* in a partial success and in a status */

static GBytes *encode(const struct profile *part, uint64_t *plain_bytes)
{
	g_autoptr(GBytes) plain = otlp__encode(part);

	*plain_bytes = g_bytes_get_size(plain);
	return gzip__compress(plain);
}

static bool is_retryable(long status)
{
	return status == 429 || status == 502 || status == 503 || status == 504;
}

static char *read_response(const struct response *response, uint64_t *rejected)
{
	const uint8_t *bytes = (const uint8_t *)response->body->str;
	struct wire_input body = {bytes, bytes + response->body->len}, text;

	if (!g_str_has_prefix(response->type, MEDIA_TYPE))
		return NULL;
	if (response->status / 100 == 2) {
		int64_t count;

		body = wire__find(body, RESPONSE_PARTIAL_SUCCESS).content;
		count = (int64_t)wire__find(body, PARTIAL_SUCCESS_REJECTED).value;
		*rejected = CLAMP(count, 0, UINT32_MAX);
	}
	text = wire__find(body, MESSAGE).content;
	return text.next < text.end ? g_strndup((const char *)text.next, text.end - text.next) : NULL;
}

const struct protocol otlp_protocol = {
	.name = "otlp",
	.path = "/v1development/profiles",
	.headers = {"Content-Type: " MEDIA_TYPE, "Content-Encoding: gzip"},
	.encode = encode,
	.is_retryable = is_retryable,
	.read_response = read_response,
};
