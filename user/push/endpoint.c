/* SPDX-License-Identifier: MIT */
#include "push/endpoint.h"

#include <string.h>

#include "util/message.h"

const struct protocol *receiver__protocol(enum receiver receiver)
{
	return receiver == RECEIVER_PYROSCOPE ? &pyroscope_protocol : &otlp_protocol;
}

const char *receiver__name(enum receiver receiver)
{
	return receiver__protocol(receiver)->name;
}

static int set_up(struct endpoint *endpoint, enum receiver receiver, const struct push_options *options)
{
	const struct receiver_options *own = &options->receivers[receiver];
	const char *problem = address__parse(own->url, endpoint->protocol->path, &endpoint->address);

	if (problem)
		return fail("give the receiver's base URL, as in https://profiles.example.org:4040",
			    "cannot use the URL of --%s: %s", endpoint->protocol->name, problem);
	endpoint->credentials = credentials__new(receiver, own, endpoint->address.basic_auth);
	if (!endpoint->credentials)
		return -1;
	endpoint->tenant_header = options->tenant ? g_strconcat("X-Scope-OrgID: ", options->tenant, NULL) : NULL;
	endpoint->http = http__new(endpoint->address.url, options->ca_file, options->timeout_ns);
	if (!endpoint->http)
		return fail("krait needs libcurl 7.87 or later, with TLS", "cannot set up libcurl");
	return 0;
}

struct endpoint *endpoint__new(enum receiver receiver, const struct push_options *options)
{
	struct endpoint *endpoint = g_new0(struct endpoint, 1);

	endpoint->protocol = receiver__protocol(receiver);
	if (set_up(endpoint, receiver, options))
		g_clear_pointer(&endpoint, endpoint__free);
	return endpoint;
}

void endpoint__free(struct endpoint *endpoint)
{
	if (!endpoint)
		return;
	http__free(endpoint->http);
	g_free(endpoint->tenant_header);
	credentials__free(endpoint->credentials);
	address__clear(&endpoint->address);
	g_free(endpoint);
}

void endpoint__send(struct endpoint *endpoint, GBytes *body)
{
	g_autoptr(GPtrArray) headers = g_ptr_array_new();

	credentials__refresh(endpoint->credentials);
	for (const char *const *header = endpoint->protocol->headers; *header; header++)
		g_ptr_array_add(headers, (void *)*header);
	if (endpoint->tenant_header)
		g_ptr_array_add(headers, endpoint->tenant_header);
	if (credentials__header(endpoint->credentials))
		g_ptr_array_add(headers, (void *)credentials__header(endpoint->credentials));
	g_ptr_array_add(headers, NULL);
	http__start(endpoint->http, (const char *const *)headers->pdata, body);
}

/* A login page, or a web application that answers every path, says 200 and stores nothing. */
static bool is_web_page(const struct answer *answer)
{
	return g_ascii_strncasecmp(answer->type, "text/html", strlen("text/html")) == 0;
}

/* Such an answer, from the receiver or a proxy, says nothing against the window. Credentials get renewed. */
static bool wants_credentials(const struct answer *answer)
{
	return answer->status == 401 || answer->status == 403 || answer->status == 407;
}

static enum reception judge(const struct protocol *protocol, const struct answer *answer)
{
	if (!answer->status)
		return RECEPTION_NO_ANSWER;
	if (answer__is_success(answer))
		return is_web_page(answer) ? RECEPTION_REJECTED : RECEPTION_ACCEPTED;
	if (answer->status == 413)
		return RECEPTION_TOO_LARGE;
	return wants_credentials(answer) || protocol->is_retried(answer->status) ? RECEPTION_LATER : RECEPTION_REJECTED;
}

static const char *remedy_for(const struct answer *answer)
{
	if (answer->is_untrusted)
		return "check the host's name, and give --ca-file if its certificate is from an authority of your own";
	if (answer->status / 100 == 3)
		return "redirects are not followed: give the URL that they lead to";
	if (wants_credentials(answer))
		return "check the credentials, and --tenant";
	if (answer->status == 404 || answer->status == 405 || (answer__is_success(answer) && is_web_page(answer)))
		return "check the URL, and that the receiver has profiles turned on";
	return NULL;
}

/* Secrets go before the text is cut, or half of one could stay. */
static char *quote(const struct endpoint *endpoint, const char *raw)
{
	char *text = g_strstrip(credentials__hide(endpoint->credentials, raw));

	if (strlen(text) > MAX_REMARK_BYTES)
		memcpy(text + MAX_REMARK_BYTES - strlen("..."), "...", sizeof("..."));
	return text;
}

static char *reason_for(const struct endpoint *endpoint, const struct answer *answer, const char *remark)
{
	g_autofree char *text = NULL;

	if (!answer->status)
		return quote(endpoint, answer->failure);
	if (answer__is_success(answer) && is_web_page(answer))
		return g_strdup("it answered with a web page");
	if (answer__is_success(answer))
		return remark ? quote(endpoint, remark) : NULL;
	text = quote(endpoint, remark ? remark : is_web_page(answer) ? "" : answer->body->str);
	return g_strdup_printf("HTTP %ld%s%s", answer->status, *text ? ": " : "", text);
}

bool endpoint__advance(struct endpoint *endpoint, struct outcome *outcome)
{
	struct answer answer;
	struct remark remark;

	if (!http__advance(endpoint->http, &answer))
		return false;
	remark = endpoint->protocol->read_answer(&answer);
	*outcome = (struct outcome){.reception = judge(endpoint->protocol, &answer),
				    .retry_after_ns = answer.retry_after_ns,
				    .rejected_profiles = remark.rejected_profiles,
				    .reason = reason_for(endpoint, &answer, remark.text),
				    .remedy = remedy_for(&answer)};
	g_free(remark.text);
	return true;
}
