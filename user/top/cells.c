/* SPDX-License-Identifier: MIT */
#include "top/cells.h"

#include <glib.h>
#include <limits.h>
#include <stdbool.h>

#include "util/text.h"

static bool can_show(gunichar c)
{
	char bytes[MB_LEN_MAX];

	return wcwidth((wchar_t)c) >= 0 && g_unichar_type(c) != G_UNICODE_FORMAT &&
	       wcrtomb(bytes, (wchar_t)c, &(mbstate_t){0}) != (size_t)-1;
}

static unsigned append(GArray *cells, wchar_t c)
{
	g_array_append_val(cells, c);
	return wcwidth(c);
}

static unsigned append_escaped(GArray *cells, gunichar c)
{
	g_autoptr(GString) text = g_string_new(NULL);
	unsigned used = 0;

	text__escape(text, c);
	for (const char *next = text->str; *next; next++)
		used += append(cells, *next);
	return used;
}

wchar_t *cells__fit(const char *text, unsigned width)
{
	GArray *cells = g_array_new(TRUE, FALSE, sizeof(wchar_t));
	unsigned used = 0;
	bool is_cut;

	for (; *text && used <= width; text = g_utf8_next_char(text)) {
		gunichar c = g_utf8_get_char(text);

		/* A combining character has no width. At the start of the line it has no base, so it is escaped. */
		used += can_show(c) && (used || wcwidth((wchar_t)c)) ? append(cells, (wchar_t)c)
								     : append_escaped(cells, c);
	}
	is_cut = used > width;
	while (is_cut && used && used >= width) {
		used -= wcwidth(g_array_index(cells, wchar_t, cells->len - 1));
		g_array_set_size(cells, cells->len - 1);
	}
	while (used < width)
		used += append(cells, is_cut && used + 1 == width ? L'>' : L' ');
	return (wchar_t *)g_array_free(cells, FALSE);
}
