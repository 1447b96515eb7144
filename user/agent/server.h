/* SPDX-License-Identifier: MIT */
/* An HTTP server that only answers GET and HEAD, with a thread for each connection. The only user of libmicrohttpd. */
#pragma once

#include <glib.h>

#include "agent/listener.h"
#include "agent/stats.h"

#define HTTP_MAX_CONNECTIONS 64
#define HTTP_MAX_HEAD_BYTES (32 << 10)
#define HTTP_IDLE_SECONDS 10

#define HTTP_TEXT "text/plain; charset=utf-8"

enum server_status {
	HTTP_OK = 200,
	HTTP_BAD_REQUEST = 400,
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
	HTTP_NOT_FOUND = 404,
	HTTP_METHOD_NOT_ALLOWED = 405,
	HTTP_CONTENT_TOO_LARGE = 413,
	HTTP_TOO_MANY_REQUESTS = 429,
	HTTP_SERVER_ERROR = 500,
	HTTP_UNAVAILABLE = 503,
};

struct server_response {
	enum server_status status;
	const char *type;
	GBytes *body;       /* given away */
	const char *ending; /* if it is a file to save */
};

struct server;
struct server_request;

/* May take its time. */
typedef struct server_response server_handler(void *context, struct server_request *request, const char *path);

/* Takes over the socket. Returns NULL after saying that it failed. */
struct server *server__start(int socket, bool is_loopback, server_handler *handle, void *context,
			     struct agent_stats *stats);

/* Gives answers that are under way a moment to get out, and waits for the handlers. */
void server__stop(struct server *server);

/* Of the query string. Returns NULL if there is none. */
const char *server__argument(const struct server_request *request, const char *name);

/* The bearer token of the header Authorization, or else the argument `token`. Returns NULL if there is neither. */
const char *server__token(const struct server_request *request);

/* Whether the client has gone, or the server is stopping. Takes a struct server_request. */
bool server__is_abandoned(void *request);

/* A line of harmless text. */
struct server_response server__text(enum server_status status, const char *format, ...) G_GNUC_PRINTF(2, 3);
