/* SPDX-License-Identifier: MIT */
/* OTLP over HTTP, with binary protocol buffers. */
#include "format/otlp.h"

#include "format/gzip.h"
#include "format/wire.h"
#include "push/protocol.h"

#define MEDIA_TYPE "application/x-protobuf"

/* Field numbers in the response to an export, and in google.rpc.Status, which is the body of a refusal. */
#define RESPONSE_PARTIAL_SUCCESS 1
#define PARTIAL_SUCCESS_REJECTED 1
#define MESSAGE 2 /* in a partial success and in a status */

static struct request encode(const struct profile *part)
{
	g_autoptr(GBytes) plain = otlp__encode(part);

	return (struct request){.body = gzip__compress(plain), .plain_bytes = g_bytes_get_size(plain)};
}

static bool is_retried(long status)
{
	return status == 429 || status == 502 || status == 503 || status == 504;
}

static struct remark read_answer(const struct answer *answer)
{
	const uint8_t *bytes = (const uint8_t *)answer->body->str;
	struct wire_input body = {bytes, bytes + answer->body->len}, text;
	struct remark remark = {0};

	if (!g_str_has_prefix(answer->type, MEDIA_TYPE))
		return remark;
	if (answer__is_success(answer)) {
		int64_t rejected;

		body = wire__find(body, RESPONSE_PARTIAL_SUCCESS).content;
		rejected = (int64_t)wire__find(body, PARTIAL_SUCCESS_REJECTED).value;
		remark.rejected_profiles = CLAMP(rejected, 0, UINT32_MAX);
	}
	text = wire__find(body, MESSAGE).content;
	remark.text = text.next < text.end ? g_strndup((const char *)text.next, text.end - text.next) : NULL;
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
