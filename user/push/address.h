/* SPDX-License-Identifier: MIT */
/* A receiver's URL, taken apart so that its secrets stay out of messages. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct address {
	char *url;        /* for requests: without user and password */
	char *shown;      /* for messages: without the query too */
	char *basic_auth; /* USER:PASSWORD, or NULL */
	bool is_exposed;  /* neither encrypted nor to this host */
};

/* Adds `path` unless the URL ends with it. Returns NULL, or what is wrong, in words that quote nothing of the URL. */
const char *address__parse(const char *url, const char *path, struct address *address);
void address__clear(struct address *address);

/* Overwrites the user and password, and the query, in an argument that has been copied: `ps` shows it to all. */
void address__blot_out(char *url);
