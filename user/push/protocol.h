/* SPDX-License-Identifier: MIT */
/* What differs between the push protocols. To add one, define this struct and list it in endpoint.c. */
#pragma once

#include "profile/profile.h"

struct response {
	long status;      /* 0 if the server did not answer */
	const char *type; /* of the content; never NULL */
	GString *body;
};

struct protocol {
	const char *name;
	const char *path;
	const char *headers[2];
	bool has_series;     /* windows must go through series__fit() before they are queued */
	uint64_t max_age_ns; /* the age at which a receiver rejects a window by default, or 0 */

	/* Returns a request's body. `plain_bytes` gets its decompressed size, to which a receiver's limits apply. */
	GBytes *(*encode)(const struct profile *part, uint64_t *plain_bytes);
	bool (*is_retryable)(long status);

	/* Returns the server's own message, unsanitized, or NULL. Sets `rejected` if the server reports that count. */
	char *(*read_response)(const struct response *response, uint64_t *rejected);
};

extern const struct protocol pyroscope_protocol, otlp_protocol;
