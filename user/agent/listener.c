/* SPDX-License-Identifier: MIT */
#include "agent/listener.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>

#include "util/descriptor.h"

#define BACKLOG 64

/* Names are not resolved, because the address decides who may connect, and a name's address can change. */
static bool parse_host(const char *host, union listen_address *address)
{
	bool is_bracketed = host[0] == '[' && g_str_has_suffix(host, "]");
	g_autofree char *bare = is_bracketed ? g_strndup(host + 1, strlen(host) - 2) : NULL;

	*address = (union listen_address){.v6.sin6_family = is_bracketed ? AF_INET6 : AF_INET};
	if (is_bracketed)
		return inet_pton(AF_INET6, bare, &address->v6.sin6_addr) == 1;
	return inet_pton(AF_INET, g_ascii_strcasecmp(host, "localhost") ? host : "127.0.0.1", &address->v4.sin_addr) ==
	       1;
}

bool listener__parse(const char *text, union listen_address *address, GError **error)
{
	const char *colon = strrchr(text, ':');
	g_autofree char *host = colon ? g_strndup(text, colon - text) : g_strdup("localhost");
	guint64 port;

	if (!parse_host(*host ? host : "[::]", address) ||
	    !g_ascii_string_to_unsigned(colon ? colon + 1 : text, 10, 0, G_MAXUINT16, &port, NULL))
		return error__set(error,
				  "give a port for loopback, as in 7071; or 10.0.0.5:7071, [::1]:7071, or :7071 for "
				  "every address",
				  "--listen '%s' is not a numeric address with a port", text);
	*(address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port) = htons(port);
	return true;
}

char *listener__text(const union listen_address *address)
{
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

	getnameinfo(&address->any, sizeof(*address), host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	return g_strdup_printf(address->any.sa_family == AF_INET ? "%s:%s" : "[%s]:%s", host, port);
}

int listener__open(union listen_address *address, GError **error)
{
	g_autofree char *text = listener__text(address);
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	socklen_t size = sizeof(*address);

	/* On a host without IPv6, "every address" means those of IPv4. */
	if (fd < 0 && address->any.sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr)) {
		*address = (union listen_address){.v4 = {.sin_family = AF_INET, .sin_port = address->v6.sin6_port}};
		fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	}
	if (fd >= 0) {
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
		if (address->any.sa_family == AF_INET6)
			setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
		if (!bind(fd, &address->any, size) && !listen(fd, BACKLOG) && !getsockname(fd, &address->any, &size))
			return fd;
	}
	error__set(error,
		   errno == EADDRNOTAVAIL ? "give an address that this host has"
		   : errno == EMFILE      ? "check `ulimit -n`"
					  : "give another port, or 0 for any that is free",
		   "cannot listen on %s: %s", text, strerror(errno));
	close_if_open(&fd);
	return -1;
}

bool listener__is_loopback(const union listen_address *address)
{
	const struct in6_addr *v6 = &address->v6.sin6_addr;

	if (address->any.sa_family == AF_INET)
		return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(v6) || (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

bool listener__names_loopback(const char *host)
{
	const char *colon = strrchr(host, ':');
	bool has_port = colon && !colon[1 + strspn(colon + 1, G_CSET_DIGITS)];
	g_autofree char *name = has_port ? g_strndup(host, colon - host) : g_strdup(host);
	union listen_address address;

	return parse_host(name, &address) && listener__is_loopback(&address);
}
