/* SPDX-License-Identifier: MIT */
/* POST requests to one URL, one at a time, over a connection that is kept. Its user can do other work meanwhile. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* What a server says beyond this is not read. */
#define MAX_ANSWER_BYTES 65536

struct http;

/* Valid until the next request starts. */
struct answer {
	long status;         /* 0 if there was no answer */
	const char *failure; /* and then, why */
	bool is_untrusted;   /* the failure was over the server's certificate */
	const char *type;    /* never NULL */
	const GString *body;
	uint64_t retry_after_ns; /* 0 if the server did not say */
};

/* `ca_file` may be NULL. Returns NULL if libcurl lacks something. */
struct http *http__new(const char *url, const char *ca_file, uint64_t timeout_ns);

/* Abandons a request that is under way. */
void http__free(struct http *http);

/* `headers` ends with NULL. */
void http__start(struct http *http, const char *const *headers, GBytes *body);

/* Gets on with the request, and returns true once, when it has ended. */
bool http__advance(struct http *http, struct answer *answer);

/* Sleeps until the request can advance, the time is up, or another thread calls http__wake(). */
void http__wait(struct http *http, uint64_t ns);
void http__wake(struct http *http);
