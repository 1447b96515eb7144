/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdint.h>

enum receiver {
	RECEIVER_PYROSCOPE,
	RECEIVER_OTLP,
	RECEIVER_COUNT,
};

/* "pyroscope" or "otlp": the start of its flags, its directory in the queue's, and its label in metrics. */
const char *receiver__name(enum receiver receiver);

/*
 * Credentials have no flag, since anyone can read a command line. Apart from these files they come from
 * KRAIT_PYROSCOPE_TOKEN, KRAIT_PYROSCOPE_BASIC_AUTH, KRAIT_OTLP_TOKEN and KRAIT_OTLP_BASIC_AUTH: see push__check().
 */
struct receiver_options {
	char *url;             /* --pyroscope URL, --otlp URL. It may hold a password: never show it. */
	char *token_file;      /* --pyroscope-token-file FILE, --otlp-token-file FILE: a bearer token */
	char *basic_auth_file; /* --pyroscope-basic-auth-file FILE, --otlp-basic-auth-file FILE: USER:PASSWORD */
};

/* NULL and 0 stand for none, or for the default. */
struct push_options {
	struct receiver_options receivers[RECEIVER_COUNT];
	char *tenant;           /* --tenant ID: sent as X-Scope-OrgID */
	char *ca_file;          /* --ca-file FILE: trusted in place of the system's certificates */
	uint64_t timeout_ns;    /* --push-timeout TIME: for one request; default 10s */
	uint64_t request_bytes; /* --push-request-size SIZE: before compression; default 1M */
	uint64_t queue_bytes;   /* --push-queue-size SIZE: for each receiver; default 64M */
	char *queue_directory;  /* DIR/queue with --dir DIR, which must exist by push__open(); else memory is used */
	const char *unit;       /* of the windows' values, for messages; default "samples" */
};
