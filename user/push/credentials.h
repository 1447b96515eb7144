/* SPDX-License-Identifier: MIT */
/*
 * A receiver's bearer token, or its user and password. They come from a file, from the URL, or from the variables
 * KRAIT_<RECEIVER>_TOKEN and KRAIT_<RECEIVER>_BASIC_AUTH.
 */
#pragma once

#include "push/options.h"
#include "util/error.h"

/* All zero if the receiver has none. */
struct credentials {
	bool is_basic;
	char *file; /* NULL unless the secret came from one */
	char *secret;
	char *header; /* the whole Authorization header */
};

/* Removes the secrets from the environment, so that a launched command cannot inherit them, and keeps a copy. */
void credentials__take_from_environment(void);

/* `in_url` is USER:PASSWORD or NULL. An error never quotes a secret. Clear the credentials after a failure too. */
bool credentials__load(struct credentials *credentials, enum receiver receiver, const struct receiver_options *options,
		       const char *in_url, GError **error);
void credentials__clear(struct credentials *credentials);

/* Reads the file again, since tokens are rotated. If that fails, the last valid secret stays in use. */
void credentials__refresh(struct credentials *credentials);

/* Replaces the secret in a server's message, because some servers echo it. */
void credentials__redact(const struct credentials *credentials, GString *text);
