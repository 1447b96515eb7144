/* SPDX-License-Identifier: MIT */
/* The HTTP client of one receiver. It posts one request at a time over a kept connection, and classifies the result. */
#pragma once

#include <curl/curl.h>

#include "push/address.h"
#include "push/credentials.h"
#include "push/protocol.h"

/* Other files may read the first three members. */
struct endpoint {
	const struct protocol *protocol;
	struct address address;
	struct credentials credentials;
	char *tenant_header;
	CURL *easy;
	CURLM *multi;
	char error[CURL_ERROR_SIZE];
};

struct post_result {
	enum {
		POST_ACCEPTED,
		POST_UNANSWERED,
		POST_DEFERRED, /* the status calls for a retry */
		POST_TOO_LARGE,
		POST_REJECTED,
	} kind;
	uint64_t retry_after_ns;    /* 0 if the server did not say */
	uint64_t rejected_profiles; /* of an accepted request */
	char *reason;               /* short and redacted, or NULL if there is nothing to report; the caller frees it */
	const char *remedy;         /* or NULL */
};

/* Checks the receiver's options, and does not connect yet. */
struct endpoint *endpoint__new(enum receiver receiver, const struct push_options *options, GError **error);
void endpoint__free(struct endpoint *endpoint);

/*
 * While the request is pending, this calls `wait`, which may do other work and should end with endpoint__wait().
 * If `wait` returns false, the request is abandoned and this returns false too.
 */
bool endpoint__post(struct endpoint *endpoint, GBytes *body, bool (*wait)(void *context), void *context,
		    struct post_result *result);

/* Sleeps for `ns`, or until a pending request can advance, or until any thread calls endpoint__wake(). */
void endpoint__wait(struct endpoint *endpoint, uint64_t ns);
void endpoint__wake(struct endpoint *endpoint);
