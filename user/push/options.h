/* SPDX-License-Identifier: MIT */
/* Where and how the agent pushes. commands/options.c has the flags and their defaults. A string is NULL if unset. */
#pragma once

#include <stdint.h>

enum receiver {
	RECEIVER_PYROSCOPE,
	RECEIVER_OTLP,
	RECEIVER_COUNT,
};

/* "pyroscope" or "otlp". It is the prefix of the receiver's flags, its queue's name, and its label in metrics. */
const char *receiver__name(enum receiver receiver);

/* Secrets come from files or the environment (credentials.h), because every user can read a command line. */
struct receiver_options {
	char *url; /* may hold a password, so never print it */
	char *token_file;
	char *basic_auth_file;
};

struct push_options {
	struct receiver_options receivers[RECEIVER_COUNT];
	char *tenant;           /* sent as X-Scope-OrgID */
	char *ca_file;          /* trusted instead of the system's certificates */
	uint64_t timeout_ns;    /* for one request */
	uint64_t request_bytes; /* the limit on a request, before compression */
	uint64_t queue_bytes;   /* the limit on each receiver's queue */
	char *queue_directory;  /* its parent must exist; without it the queues are in memory */
	const char *unit;       /* of the windows' values, for messages */
};
