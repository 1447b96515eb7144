/* SPDX-License-Identifier: MIT */
#include "util/encoding.h"

#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf"

char *encoding__skip_mark(char *text)
{
	return g_str_has_prefix(text, UTF8_MARK) ? text + strlen(UTF8_MARK) : text;
}

bool encoding__to_utf8(GString *content)
{
	g_autofree char *text = NULL;
	size_t length;

	if (!g_str_has_prefix(content->str, "\xff\xfe") && !g_str_has_prefix(content->str, "\xfe\xff"))
		return true;
	text = g_convert(content->str, (gssize)content->len, "UTF-8", "UTF-16", NULL, &length, NULL);
	return text && g_string_assign(content, text)->len == length;
}
