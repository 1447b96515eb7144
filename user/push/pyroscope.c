/* SPDX-License-Identifier: MIT */
/* Pyroscope's push.v1 API, as a unary call of the Connect protocol. */
#include <jansson.h>

#include "format/format.h"
#include "format/gzip.h"
#include "push/parts.h"
#include "push/protocol.h"
#include "pyroscope.pb-c.h"
#include "util/clock.h"

/* Requests that follow each other read as one, with their series joined. Returns the size before compression. */
static uint64_t append_series(GByteArray *body, const struct label_set *set, GBytes *pprof)
{
	g_autofree Pyroscope__Label *labels = g_new(Pyroscope__Label, set->count);
	g_autofree Pyroscope__Label **list = g_new(Pyroscope__Label *, set->count);
	Pyroscope__Profile profile = PYROSCOPE__PROFILE__INIT, *profiles = &profile;
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT, *all_series = &series;
	Pyroscope__Request request = PYROSCOPE__REQUEST__INIT;
	size_t before = body->len, size;

	for (unsigned i = 0; i < set->count; i++) {
		list[i] = &labels[i];
		pyroscope__label__init(list[i]);
		labels[i].name = (char *)set->labels[i].key;
		labels[i].value = (char *)set->labels[i].value;
	}
	profile.pprof.data = (uint8_t *)g_bytes_get_data(pprof, &profile.pprof.len);
	series.n_labels = set->count;
	series.labels = list;
	series.n_profiles = 1;
	series.profiles = &profiles;
	request.n_series = 1;
	request.series = &all_series;
	size = pyroscope__request__get_packed_size(&request);
	g_byte_array_set_size(body, before + size);
	pyroscope__request__pack(&request, body->data + before);
	return MAX(size, size - profile.pprof.len + gzip__plain_size(pprof));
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
	GByteArray *body = g_byte_array_new();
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
	request.body = g_byte_array_free_to_bytes(body);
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
