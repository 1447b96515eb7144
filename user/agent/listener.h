/* SPDX-License-Identifier: MIT */
/* The address of --listen, and the socket for it. */
#pragma once

#include <netinet/in.h>

#include "util/error.h"

union listen_address {
	struct sockaddr any; /* its family is 0 if there is no address */
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* "7071" means loopback, and ":7071" every address. The other forms are "localhost:1", "10.0.0.5:1" and "[::1]:1". */
bool listener__parse(const char *text, union listen_address *address, GError **error);

/* Returns a listening socket, or -1. If the port was 0, `address` gets the one that the kernel chose. */
int listener__open(union listen_address *address, GError **error);

/* As "127.0.0.1:7071". Free it with g_free(). */
char *listener__text(const union listen_address *address);
bool listener__is_loopback(const union listen_address *address);

/* Whether the value of a Host header names loopback. The port is ignored, since a tunnel may change it. */
bool listener__names_loopback(const char *host);
