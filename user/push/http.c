/* SPDX-License-Identifier: MIT */
#include "push/http.h"

#include <curl/curl.h>
#include <limits.h>
#include <string.h>

#include "util/clock.h"

struct http {
	CURLM *multi;
	CURL *easy;
	struct curl_slist *headers;
	GBytes *request;
	GString *body;
	char error[CURL_ERROR_SIZE];
};

static size_t keep_body(const char *bytes, size_t one, size_t size, void *context)
{
	GString *body = context;

	/* Taking less than was offered ends the transfer. */
	size = MIN(one * size, MAX_ANSWER_BYTES - body->len);
	g_string_append_len(body, bytes, (gssize)size);
	return size;
}

static long milliseconds(uint64_t ns)
{
	return (long)MIN(ns / NS_PER_MS + !!(ns % NS_PER_MS), INT_MAX);
}

static bool configure(struct http *http, const char *url, const char *ca_file, uint64_t timeout_ns)
{
	CURL *easy = http->easy;

	if (ca_file) {
		if (curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file))
			return false;
		/* A TLS library that has no use for a directory refuses this. */
		curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
		/* libcurl would keep the file's content for a day, and so miss a renewed authority. */
		curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);
	}
	/* Redirects are not followed, so credentials go to this URL and nowhere else. */
	return !curl_easy_setopt(easy, CURLOPT_URL, url) && !curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 0L) &&
	       !curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 1L) &&
	       !curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 2L) &&
	       !curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
	       !curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, milliseconds(timeout_ns)) &&
	       !curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) &&
	       /* Or else ending a request would wait for a name server that hangs. */
	       !curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L) && !curl_easy_setopt(easy, CURLOPT_USERAGENT, "krait") &&
	       !curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, http->error) &&
	       !curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_body) &&
	       !curl_easy_setopt(easy, CURLOPT_WRITEDATA, http->body);
}

struct http *http__new(const char *url, const char *ca_file, uint64_t timeout_ns)
{
	struct http *http;

	if (curl_global_init(CURL_GLOBAL_DEFAULT))
		return NULL;
	http = g_new(struct http, 1);
	*http = (struct http){.multi = curl_multi_init(), .easy = curl_easy_init(), .body = g_string_new(NULL)};
	if (!http->multi || !http->easy || !configure(http, url, ca_file, timeout_ns))
		g_clear_pointer(&http, http__free);
	return http;
}

static void end_request(struct http *http)
{
	if (http->request)
		curl_multi_remove_handle(http->multi, http->easy);
	g_clear_pointer(&http->request, g_bytes_unref);
	g_clear_pointer(&http->headers, curl_slist_free_all);
}

void http__free(struct http *http)
{
	if (!http)
		return;
	end_request(http);
	curl_easy_cleanup(http->easy);
	curl_multi_cleanup(http->multi);
	g_string_free(http->body, TRUE);
	g_free(http);
}

void http__start(struct http *http, const char *const *headers, GBytes *body)
{
	/* Waiting for "100 Continue" would cost a round trip, or a second where a proxy drops it. */
	http->headers = curl_slist_append(NULL, "Expect:");
	for (; *headers; headers++)
		http->headers = curl_slist_append(http->headers, *headers);
	http->request = g_bytes_ref(body);
	http->error[0] = '\0';
	g_string_truncate(http->body, 0);
	curl_easy_setopt(http->easy, CURLOPT_HTTPHEADER, http->headers);
	curl_easy_setopt(http->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)g_bytes_get_size(body));
	curl_easy_setopt(http->easy, CURLOPT_POSTFIELDS, g_bytes_get_data(body, NULL));
	curl_multi_add_handle(http->multi, http->easy);
}

static void describe(struct http *http, CURLcode code, struct answer *answer)
{
	curl_off_t seconds = 0;
	char *type = NULL;

	*answer = (struct answer){.body = http->body, .is_untrusted = code == CURLE_PEER_FAILED_VERIFICATION};
	curl_easy_getinfo(http->easy, CURLINFO_RESPONSE_CODE, &answer->status);
	curl_easy_getinfo(http->easy, CURLINFO_CONTENT_TYPE, &type);
	curl_easy_getinfo(http->easy, CURLINFO_RETRY_AFTER, &seconds);
	answer->type = type ? type : "";
	answer->retry_after_ns = CLAMP(seconds, 0, INT_MAX) * NS_PER_SECOND;
	/* A final status stands even if the body broke off: the server has decided. */
	if (answer->status >= 200)
		return;
	answer->status = 0;
	/* libcurl quotes the URL of a proxy that it cannot use, password and all. */
	answer->failure = *http->error && !strchr(http->error, '@') ? http->error : curl_easy_strerror(code);
}

bool http__advance(struct http *http, struct answer *answer)
{
	CURLMsg *news;
	int count;

	curl_multi_perform(http->multi, &count);
	news = curl_multi_info_read(http->multi, &count);
	if (!news || news->msg != CURLMSG_DONE)
		return false;
	describe(http, news->data.result, answer);
	end_request(http);
	return true;
}

void http__wait(struct http *http, uint64_t ns)
{
	curl_multi_poll(http->multi, NULL, 0, (int)milliseconds(ns), NULL);
}

void http__wake(struct http *http)
{
	curl_multi_wakeup(http->multi);
}
