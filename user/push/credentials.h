/* SPDX-License-Identifier: MIT */
/* A receiver's bearer token, or its user and password: from a file, the environment or the URL. */
#pragma once

#include <stdbool.h>

#include "push/options.h"

#define MAX_CREDENTIAL_BYTES 16384

struct credentials;

/* Moves the variables that hold secrets out of the environment, to where credentials__new() finds them. */
void credentials__take_from_environment(void);

/* `in_url` is USER:PASSWORD or NULL. Returns NULL after saying what is wrong, without quoting a secret. */
struct credentials *credentials__new(enum receiver receiver, const struct receiver_options *options,
				     const char *in_url);
void credentials__free(struct credentials *credentials);

/* Reads the file again, if there is one, since tokens are rotated. If that fails, the last good content stays. */
void credentials__refresh(struct credentials *credentials);

/* The whole header, or NULL if there are no credentials. Valid until the next refresh. */
const char *credentials__header(const struct credentials *credentials);

/* A copy of what a server said, without the secret, which some repeat. Free it with g_free(). */
char *credentials__hide(const struct credentials *credentials, const char *text);
