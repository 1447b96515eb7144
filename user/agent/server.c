/* SPDX-License-Identifier: MIT */
#include "agent/server.h"

#include <microhttpd.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>

#include "util/message.h"
#include "util/text.h"

/* A client can take as long as it likes to read. Small answers, such as that of /healthz, are always sent. */
#define MAX_BYTES_UNDER_WAY (256u << 20)
#define SMALL_ANSWER_BYTES (1u << 20)

#define BEARER "Bearer "

#define LAST_ANSWERS_US G_USEC_PER_SEC
#define LAST_ANSWERS_STEP_US 2000

/* The viewer's script and style are in its page, which the agent's page fetches and shows as a blob. */
#define POLICY                                                                                                     \
	"default-src 'self'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; img-src data:; " \
	"frame-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"

struct server {
	struct MHD_Daemon *daemon;
	bool is_loopback;
	server_handler *handle;
	void *context;
	struct agent_stats *stats;
	_Atomic bool is_stopping;
	_Atomic unsigned under_way;
	_Atomic size_t bytes_under_way;
};

struct sending {
	struct server *server;
	GBytes *body;
};

struct server_request {
	struct server *server;
	struct MHD_Connection *connection;
};

struct server_response server__text(enum server_status status, const char *format, ...)
{
	g_autofree char *raw = NULL, *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	raw = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	text = text__from_string(raw);
	return (struct server_response){.status = status,
					.type = HTTP_TEXT,
					.body = g_bytes_new_take(g_strconcat(text, "\n", NULL), strlen(text) + 1)};
}

const char *server__argument(const struct server_request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool server__is_abandoned(void *context)
{
	const struct server_request *request = context;
	struct pollfd client = {
		.fd = MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
		.events = POLLRDHUP};

	return request->server->is_stopping || poll(&client, 1, 0) == 1;
}

static const char *header(const struct server_request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *server__token(const struct server_request *request)
{
	const char *value = header(request, MHD_HTTP_HEADER_AUTHORIZATION);

	if (!value || g_ascii_strncasecmp(value, BEARER, strlen(BEARER)) != 0)
		return server__argument(request, "token");
	value += strlen(BEARER);
	return value + strspn(value, " ");
}

static struct server_response respond(struct server_request *request, const char *method, const char *path)
{
	const char *host = header(request, MHD_HTTP_HEADER_HOST), *site = header(request, "Sec-Fetch-Site");
	const char *length = header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
	struct server *server = request->server;

	/* A web page can have its own name resolve to 127.0.0.1, and would then be allowed to read the answers. */
	if (server->is_loopback && host && !listener__names_loopback(host))
		return server__text(HTTP_FORBIDDEN, "this agent answers only as localhost, 127.0.0.1 or [::1]");
	/* Other sites may link to the page, but not set the agent to work. */
	if (site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0 && strcmp(path, "/") != 0 &&
	    g_strcmp0(header(request, "Sec-Fetch-User"), "?1") != 0)
		return server__text(HTTP_FORBIDDEN, "this agent does not answer pages of other sites");
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return server__text(HTTP_METHOD_NOT_ALLOWED, "use GET or HEAD");
	if ((length && strcmp(length, "0") != 0) || header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING))
		return server__text(HTTP_CONTENT_TOO_LARGE, "a request may have no body");
	return server->handle(server->context, request, path);
}

static void add_headers(struct MHD_Response *sent, const struct server_response *response, const char *path)
{
	g_autofree char *saved =
		g_strdup_printf("attachment; filename=\"krait%s\"", response->ending ? response->ending : "");

	MHD_add_response_header(sent, MHD_HTTP_HEADER_CONTENT_TYPE, response->type);
	MHD_add_response_header(sent, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
	MHD_add_response_header(sent, "X-Content-Type-Options", "nosniff");
	MHD_add_response_header(sent, "Content-Security-Policy", POLICY);
	if (response->ending)
		MHD_add_response_header(sent, "Content-Disposition", saved);
	if (response->status == HTTP_UNAUTHORIZED)
		MHD_add_response_header(sent, MHD_HTTP_HEADER_WWW_AUTHENTICATE, BEARER "realm=\"krait\"");
	if (response->status == HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(sent, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	/* With this, `go tool pprof` shows the text of an error. */
	if (response->status != HTTP_OK && g_str_has_prefix(path, "/debug/pprof/"))
		MHD_add_response_header(sent, "X-Go-Pprof", "1");
}

static void end_sending(void *context)
{
	struct sending *sending = context;

	sending->server->bytes_under_way -= g_bytes_get_size(sending->body);
	g_bytes_unref(sending->body);
	g_free(sending);
}

/* Takes over the body, which it may first replace by a refusal. */
static struct MHD_Response *begin_sending(struct server *server, struct server_response *response)
{
	struct sending *sending = g_new(struct sending, 1);
	size_t size = g_bytes_get_size(response->body);
	struct MHD_Response *sent;

	if (atomic_fetch_add(&server->bytes_under_way, size) + size > MAX_BYTES_UNDER_WAY &&
	    size > SMALL_ANSWER_BYTES) {
		server->bytes_under_way -= size;
		g_bytes_unref(response->body);
		*response = server__text(HTTP_TOO_MANY_REQUESTS, "other clients have yet to read their answers");
		size = g_bytes_get_size(response->body);
		server->bytes_under_way += size;
	}
	*sending = (struct sending){server, response->body};
	sent = MHD_create_response_from_buffer_with_free_callback_cls(
		size, (void *)g_bytes_get_data(response->body, NULL), end_sending, sending);
	if (!sent)
		end_sending(sending);
	return sent;
}

/* Answering at the first call, with only the head read, also closes the connection afterwards: none lingers. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
				  const char *method, G_GNUC_UNUSED const char *version, G_GNUC_UNUSED const char *body,
				  G_GNUC_UNUSED size_t *body_size, void **state)
{
	struct server *server = context;
	struct server_response response;
	struct MHD_Response *sent;
	enum MHD_Result result;

	*state = server;
	server->under_way++;
	server->stats->http_requests++;
	response = respond(&(struct server_request){server, connection}, method, path);
	if (!response.body)
		response = server__text(HTTP_SERVER_ERROR, "out of memory");
	sent = begin_sending(server, &response);
	server->stats->http_requests_refused += response.status != HTTP_OK;
	if (!sent)
		return MHD_NO;
	add_headers(sent, &response, path);
	result = MHD_queue_response(connection, response.status, sent);
	MHD_destroy_response(sent);
	return result;
}

static void on_completed(void *context, G_GNUC_UNUSED struct MHD_Connection *connection, void **state,
			 G_GNUC_UNUSED enum MHD_RequestTerminationCode reason)
{
	if (*state)
		((struct server *)context)->under_way--;
}

struct server *server__start(int socket, bool is_loopback, server_handler *handle, void *context,
			     struct agent_stats *stats)
{
	struct server *server = g_new(struct server, 1);

	*server = (struct server){.is_loopback = is_loopback, .handle = handle, .context = context, .stats = stats};
	// clang-format off
	server->daemon = MHD_start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, socket,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned)HTTP_MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HTTP_MAX_HEAD_BYTES,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)HTTP_IDLE_SECONDS,
		MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
		MHD_OPTION_END);
	// clang-format on
	if (!server->daemon) {
		fail("check `ulimit -n` and `ulimit -u`", "cannot start the HTTP server");
		g_clear_pointer(&server, g_free);
	}
	return server;
}

void server__stop(struct server *server)
{
	if (!server)
		return;
	server->is_stopping = true;
	for (unsigned waited = 0; server->under_way && waited < LAST_ANSWERS_US; waited += LAST_ANSWERS_STEP_US)
		g_usleep(LAST_ANSWERS_STEP_US);
	MHD_stop_daemon(server->daemon);
	g_free(server);
}
