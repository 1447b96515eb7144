/* SPDX-License-Identifier: MIT */
#include "push/address.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CURLU, curl_url_cleanup)

static char *part_of(CURLU *url, CURLUPart which, unsigned flags)
{
	char *part = NULL, *copy;

	curl_url_get(url, which, &part, flags);
	copy = g_strdup(part);
	curl_free(part);
	return copy;
}

static bool is_loopback(const char *host)
{
	struct in_addr number;

	if (inet_pton(AF_INET, host, &number) == 1)
		return ntohl(number.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	return g_ascii_strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

/* libcurl refuses to decode a control character, so such a part exists only in its encoded form. */
static bool take_part(CURLU *url, CURLUPart which, char **decoded)
{
	g_autofree char *encoded = part_of(url, which, 0);

	*decoded = part_of(url, which, CURLU_URLDECODE);
	curl_url_set(url, which, NULL, 0);
	return !encoded || *decoded;
}

static bool refuse(GError **error, const char *cause)
{
	return error__set(error, "give the receiver's base URL, as in https://profiles.example.org:4040", "%s", cause);
}

bool address__parse(const char *text, const char *path, struct address *address, GError **error)
{
	bool is_plain = g_ascii_strncasecmp(text, "http://", strlen("http://")) == 0;
	g_autofree char *host = NULL, *user = NULL, *password = NULL, *base = NULL, *whole = NULL;
	g_autoptr(CURLU) url = curl_url();
	const char *authority;
	CURLUcode code;

	*address = (struct address){0};
	if (!is_plain && g_ascii_strncasecmp(text, "https://", strlen("https://")) != 0)
		return refuse(error, "it does not start with http:// or https://");
	/* A slash in a password ends the host early: user:12/34@example.org would be shown as port 12 of "user". */
	authority = strstr(text, "://") + strlen("://");
	if (strchr(authority + strcspn(authority, "/?#"), '@'))
		return refuse(error,
			      "it has an @ after the host; write @, /, ? and # in a password as %40, %2F, %3F and %23");
	code = curl_url_set(url, CURLUPART_URL, text, 0);
	if (code)
		return refuse(error, curl_url_strerror(code));
	/* No real host has a % in its name, and libcurl would escape it again each time that it builds the URL. */
	host = part_of(url, CURLUPART_HOST, 0);
	if (strchr(host, '%'))
		return refuse(error, "its host has a % in its name");
	if (!take_part(url, CURLUPART_USER, &user) || !take_part(url, CURLUPART_PASSWORD, &password))
		return refuse(error, "its user or password has a control character");

	base = part_of(url, CURLUPART_PATH, 0);
	while (g_str_has_suffix(base, "/"))
		base[strlen(base) - 1] = '\0';
	whole = g_strconcat(base, g_str_has_suffix(base, path) ? "" : path, NULL);
	curl_url_set(url, CURLUPART_PATH, whole, 0);
	curl_url_set(url, CURLUPART_FRAGMENT, NULL, 0);
	address->url = part_of(url, CURLUPART_URL, 0);
	curl_url_set(url, CURLUPART_QUERY, NULL, 0);
	address->shown = part_of(url, CURLUPART_URL, 0);
	address->basic_auth = user || password ? g_strconcat(user ?: "", ":", password, NULL) : NULL;
	address->is_exposed = is_plain && !is_loopback(host);
	return true;
}

void address__clear(struct address *address)
{
	g_clear_pointer(&address->url, g_free);
	g_clear_pointer(&address->shown, g_free);
	g_clear_pointer(&address->basic_auth, g_free);
}

void address__redact(char *url)
{
	char *scheme_end = strstr(url, "://"), *at_sign = strrchr(url, '@'), *query;
	char *user = scheme_end ? scheme_end + strlen("://") : url;

	if (at_sign && at_sign > user)
		memset(user, '*', at_sign - user);
	query = strchr(user, '?');
	if (query)
		memset(query + 1, '*', strlen(query + 1));
}
