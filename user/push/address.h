/* SPDX-License-Identifier: MIT */
/* A receiver's URL, split up so that its password and its query stay out of messages. */
#pragma once

#include "util/error.h"

struct address {
	char *url;        /* for requests: without the user and password */
	char *shown;      /* for messages: without the query too */
	char *basic_auth; /* USER:PASSWORD, or NULL */
	bool is_exposed;  /* plain HTTP to another host */
};

/* Appends `path` unless the URL ends with it. An error says what is wrong without quoting any part of the URL. */
bool address__parse(const char *url, const char *path, struct address *address, GError **error);
void address__clear(struct address *address);

/* Overwrites the user, password and query in place. This is for argv, which `ps` shows to every user. */
void address__redact(char *url);
