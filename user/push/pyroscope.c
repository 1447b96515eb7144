/* SPDX-License-Identifier: MIT */
/* Pyroscope's push.v1 API, as a unary call of the Connect protocol. */
#include <jansson.h>

#include "format/format.h"
#include "format/gzip.h"
#include "format/wire.h"
#include "push/parts.h"
#include "push/protocol.h"
#include "util/clock.h"

/* Field numbers as of github.com/grafana/pyroscope/api v1.6.0, each named MESSAGE_FIELD. */
#define REQUEST_SERIES 1
#define SERIES_LABEL 1
#define SERIES_PROFILE 2
#define LABEL_NAME 1
#define LABEL_VALUE 2
#define PROFILE_PPROF 1

/* Returns the size of the series once its profile is decompressed. */
static uint64_t append_series(GString *body, const struct label_set *set, GBytes *pprof)
{
	size_t before = body->len, series = wire__begin(body, REQUEST_SERIES), inner;

	for (unsigned i = 0; i < set->count; i++) {
		inner = wire__begin(body, SERIES_LABEL);
		wire__text(body, LABEL_NAME, set->labels[i].key);
		wire__text(body, LABEL_VALUE, set->labels[i].value);
		wire__end(body, inner);
	}
	inner = wire__begin(body, SERIES_PROFILE);
	wire__bytes(body, PROFILE_PPROF, g_bytes_get_data(pprof, NULL), g_bytes_get_size(pprof));
	wire__end(body, inner);
	wire__end(body, series);
	return body->len - before - g_bytes_get_size(pprof) + MAX(g_bytes_get_size(pprof), gzip__plain_size(pprof));
}

static int compare_by_labels(const void *left, const void *right)
{
	const struct labelled_sample *a = left, *b = right;

	return (a->labels > b->labels) - (a->labels < b->labels);
}

static struct request encode(const struct profile *part)
{
	g_autoptr(GArray) sorted = g_array_copy(part->samples);
	const struct labelled_sample *samples = (const struct labelled_sample *)sorted->data;
	GString *body = g_string_new(NULL);
	struct request request = {0};

	g_array_sort(sorted, compare_by_labels);
	for (unsigned first = 0, end = 0; first < sorted->len; first = end) {
		g_autoptr(GBytes) pprof = NULL;
		struct profile *series;

		while (end < sorted->len && samples[end].labels == samples[first].labels)
			end++;
		series = parts__take(part, samples + first, end - first, true);
		pprof = pprof__encode(series);
		profile__free(series);
		request.plain_bytes += append_series(body, profile__labels(part, samples[first].labels), pprof);
	}
	request.body = g_string_free_to_bytes(body);
	return request;
}

static bool is_retried(long status)
{
	return status == 408 || status == 429 || status / 100 == 5;
}

/* Connect's errors are JSON, whatever the request was. */
static struct remark read_answer(const struct answer *answer)
{
	json_t *error = json_loadb(answer->body->str, answer->body->len, 0, NULL);
	struct remark remark = {.text = g_strdup(json_string_value(json_object_get(error, "message")))};

	json_decref(error);
	return remark;
}

const struct protocol pyroscope_protocol = {
	.name = "pyroscope",
	.path = "/push.v1.PusherService/Push",
	.headers = {"Content-Type: application/proto", "Connect-Protocol-Version: 1"},
	.has_series = true,
	.max_age_ns = 3600 * NS_PER_SECOND,
	.encode = encode,
	.is_retried = is_retried,
	.read_answer = read_answer,
};
