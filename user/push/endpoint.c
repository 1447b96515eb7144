/* SPDX-License-Identifier: MIT */
#include "push/endpoint.h"

#include <limits.h>
#include <string.h>

#include "util/clock.h"

#define MAX_RESPONSE_BYTES 65536
#define MAX_REASON_BYTES 300

static const struct protocol *const protocols[RECEIVER_COUNT] = {
	[RECEIVER_PYROSCOPE] = &pyroscope_protocol,
	[RECEIVER_OTLP] = &otlp_protocol,
};

const char *receiver__name(enum receiver receiver)
{
	return protocols[receiver]->name;
}

/* libcurl ends the transfer when this takes fewer bytes than it was offered. */
static size_t append_body(const char *bytes, size_t one, size_t size, void *context)
{
	GString *body = context;

	size = MIN(one * size, MAX_RESPONSE_BYTES - body->len);
	g_string_append_len(body, bytes, (gssize)size);
	return size;
}

static long milliseconds(uint64_t ns)
{
	return (long)MIN(ns / NS_PER_MS + !!(ns % NS_PER_MS), INT_MAX);
}

/* By default libcurl verifies the server and follows no redirect, so the credentials reach only this URL. */
static bool set_up_curl(struct endpoint *endpoint, const struct push_options *options)
{
	CURL *easy = endpoint->easy = curl_easy_init();

	endpoint->multi = curl_multi_init();
	if (options->ca_file) {
		if (curl_easy_setopt(easy, CURLOPT_CAINFO, options->ca_file))
			return false;
		/* This fails with a TLS library that has no directory of certificates, which is harmless. */
		curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
		/* libcurl would cache the file for a day, and so miss a renewed authority. */
		curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);
	}
	return endpoint->multi && !curl_easy_setopt(easy, CURLOPT_URL, endpoint->address.url) &&
	       !curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
	       !curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, milliseconds(options->timeout_ns)) &&
	       !curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) && !curl_easy_setopt(easy, CURLOPT_USERAGENT, "krait") &&
	       /* Without this, ending a request would wait for a name server that hangs. */
	       !curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L) &&
	       !curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, endpoint->error) &&
	       !curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, append_body);
}

struct endpoint *endpoint__new(enum receiver receiver, const struct push_options *options, GError **error)
{
	const struct receiver_options *given = &options->receivers[receiver];
	struct endpoint *endpoint = g_new0(struct endpoint, 1);

	endpoint->protocol = protocols[receiver];
	endpoint->tenant_header = options->tenant ? g_strconcat("X-Scope-OrgID: ", options->tenant, NULL) : NULL;
	if (!address__parse(given->url, endpoint->protocol->path, &endpoint->address, error))
		g_prefix_error(error, "cannot use the URL of --%s: ", endpoint->protocol->name);
	else if (!set_up_curl(endpoint, options))
		error__set(error, "krait needs libcurl 7.87 or later, with TLS", "cannot set up libcurl");
	else if (credentials__load(&endpoint->credentials, receiver, given, endpoint->address.basic_auth, error))
		return endpoint;
	endpoint__free(endpoint);
	return NULL;
}

void endpoint__free(struct endpoint *endpoint)
{
	if (!endpoint)
		return;
	curl_easy_cleanup(endpoint->easy);
	curl_multi_cleanup(endpoint->multi);
	g_free(endpoint->tenant_header);
	credentials__clear(&endpoint->credentials);
	address__clear(&endpoint->address);
	g_free(endpoint);
}

/* The secret is redacted before the text is shortened, or half of it could remain. */
static char *quote(const struct endpoint *endpoint, const char *raw)
{
	GString *redacted = g_string_new(raw);
	char *text;

	credentials__redact(&endpoint->credentials, redacted);
	text = g_strstrip(g_string_free(redacted, FALSE));
	if (strlen(text) > MAX_REASON_BYTES)
		memcpy(text + MAX_REASON_BYTES - strlen("..."), "...", sizeof("..."));
	return text;
}

static void classify_response(const struct endpoint *endpoint, const struct response *response,
			      struct post_result *result)
{
	static const char check_url[] = "check the URL, and that the receiver has profiles turned on";
	long status = response->status;
	bool is_web_page = g_ascii_strncasecmp(response->type, "text/html", strlen("text/html")) == 0;
	g_autofree char *server_message = endpoint->protocol->read_response(response, &result->rejected_profiles);
	g_autofree char *text = NULL;

	if (status / 100 == 2 && is_web_page) {
		/* A login page, or a web application that answers every path, says 200 and stores nothing. */
		*result = (struct post_result){
			.kind = POST_REJECTED, .reason = g_strdup("it answered with a web page"), .remedy = check_url};
		return;
	}
	if (status / 100 == 2) {
		result->kind = POST_ACCEPTED;
		result->reason = server_message ? quote(endpoint, server_message) : NULL;
		return;
	}
	text = quote(endpoint, server_message ?: is_web_page ? "" : response->body->str);
	result->reason = g_strdup_printf("HTTP %ld%s%s", status, *text ? ": " : "", text);
	result->kind = endpoint->protocol->is_retryable(status) ? POST_DEFERRED : POST_REJECTED;
	if (status == 401 || status == 403 || status == 407) {
		/* Nothing is wrong with the window, and the credentials may be renewed. */
		result->kind = POST_DEFERRED;
		result->remedy = "check the credentials, and --tenant";
	} else if (status == 413) {
		result->kind = POST_TOO_LARGE;
	} else if (status == 404 || status == 405) {
		result->remedy = check_url;
	} else if (status / 100 == 3) {
		result->remedy = "redirects are not followed: give the URL that they lead to";
	}
}

static void classify(const struct endpoint *endpoint, CURLcode code, GString *body, struct post_result *result)
{
	/* libcurl's detailed message quotes the URL of a proxy that it cannot use, with its password. */
	bool has_detail = *endpoint->error && !strchr(endpoint->error, '@');
	struct response response = {.body = body};
	curl_off_t seconds = 0;

	curl_easy_getinfo(endpoint->easy, CURLINFO_RESPONSE_CODE, &response.status);
	curl_easy_getinfo(endpoint->easy, CURLINFO_CONTENT_TYPE, &response.type);
	curl_easy_getinfo(endpoint->easy, CURLINFO_RETRY_AFTER, &seconds);
	response.type = response.type ?: "";
	*result = (struct post_result){.kind = POST_UNANSWERED,
				       .retry_after_ns = CLAMP(seconds, 0, INT_MAX) * NS_PER_SECOND};
	/* A final status counts even if the body was cut off, since the server has made its decision. */
	if (response.status >= 200)
		classify_response(endpoint, &response, result);
	else
		result->reason = quote(endpoint, has_detail ? endpoint->error : curl_easy_strerror(code));
	if (code == CURLE_PEER_FAILED_VERIFICATION)
		result->remedy =
			"check the host's name, and give --ca-file if its certificate is from an authority of your own";
}

static struct curl_slist *list_headers(const struct endpoint *endpoint)
{
	/* "Expect:" stops libcurl from waiting for "100 Continue", which costs a second where a proxy drops it. */
	const char *all[] = {"Expect:", endpoint->protocol->headers[0], endpoint->protocol->headers[1],
			     endpoint->tenant_header, endpoint->credentials.header};
	struct curl_slist *headers = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
		headers = all[i] ? curl_slist_append(headers, all[i]) : headers;
	return headers;
}

bool endpoint__post(struct endpoint *endpoint, GBytes *body, bool (*wait)(void *context), void *context,
		    struct post_result *result)
{
	g_autoptr(GString) answer = g_string_new(NULL);
	struct curl_slist *headers;
	const CURLMsg *done;
	int count;

	credentials__refresh(&endpoint->credentials);
	headers = list_headers(endpoint);
	endpoint->error[0] = '\0';
	curl_easy_setopt(endpoint->easy, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(endpoint->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)g_bytes_get_size(body));
	curl_easy_setopt(endpoint->easy, CURLOPT_POSTFIELDS, g_bytes_get_data(body, NULL));
	curl_easy_setopt(endpoint->easy, CURLOPT_WRITEDATA, answer);
	curl_multi_add_handle(endpoint->multi, endpoint->easy);
	do {
		curl_multi_perform(endpoint->multi, &count);
		done = curl_multi_info_read(endpoint->multi, &count);
	} while (!done && wait(context));
	if (done)
		classify(endpoint, done->data.result, answer, result);
	curl_multi_remove_handle(endpoint->multi, endpoint->easy);
	curl_slist_free_all(headers);
	return done;
}

void endpoint__wait(struct endpoint *endpoint, uint64_t ns)
{
	curl_multi_poll(endpoint->multi, NULL, 0, (int)milliseconds(ns), NULL);
}

void endpoint__wake(struct endpoint *endpoint)
{
	curl_multi_wakeup(endpoint->multi);
}
