/* SPDX-License-Identifier: MIT */
/* An HTTP server for GET and HEAD, with a thread for each connection. It refuses requests from other sites' pages. */
#pragma once

#include <microhttpd.h>

#include "util/error.h"

#define HTTP_TEXT "text/plain; charset=utf-8"

struct server_response {
	unsigned status;
	const char *type;
	GBytes *body;       /* the server takes this reference */
	const char *ending; /* of the file name, if the response is a download */
};

struct server;

struct server_request {
	struct server *server;
	struct MHD_Connection *connection;
};

/* Runs on the connection's thread, so it may block. */
typedef struct server_response server_handler(void *context, struct server_request *request, const char *path);

/* Takes over the listening socket. */
struct server *server__start(int socket, bool is_loopback, server_handler *handle, void *context, GError **error);

/* Gives pending responses a second to be sent, and waits for the handlers. */
void server__stop(struct server *server);

/* A parameter of the query string, or NULL. */
const char *server__argument(const struct server_request *request, const char *name);

/* The bearer token in the Authorization header, or else the parameter `token`, or NULL. */
const char *server__token(const struct server_request *request);

/* Whether the client of this struct server_request has gone, or the server is stopping. */
bool server__is_abandoned(void *request);

/* A response of one sanitized line. */
struct server_response server__text(unsigned status, const char *format, ...) G_GNUC_PRINTF(2, 3);
