/* SPDX-License-Identifier: MIT */
#include "util/text.h"

#include <stdbool.h>
#include <string.h>

static bool is_direction_control(gunichar c)
{
	return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069) || c == 0x200e || c == 0x200f ||
	       c == 0x061c;
}

static bool is_printable(gunichar c)
{
	GUnicodeType type = g_unichar_type(c);

	return g_unichar_validate(c) && !is_direction_control(c) && type != G_UNICODE_CONTROL &&
	       type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

void text__escape(GString *text, gunichar c)
{
	g_string_append_printf(text, c <= 0xff ? "\\x%02x" : c <= 0xffff ? "\\u%04x" : "\\U%08x", c);
}

static void append(GString *text, gunichar c)
{
	if (is_printable(c))
		g_string_append_unichar(text, c);
	else
		text__escape(text, c);
}

char *text__from_bytes(const void *bytes, size_t size)
{
	GString *text = g_string_sized_new(size);
	const char *next = bytes, *end = next + size;

	/* Nearly all text is plain ASCII, which needs no look into Unicode's tables. */
	while (next < end && g_ascii_isprint(*next))
		next++;
	g_string_append_len(text, bytes, next - (const char *)bytes);
	while (next < end) {
		gunichar c = g_utf8_get_char_validated(next, end - next);

		if (g_unichar_validate(c)) {
			append(text, c);
			next = g_utf8_next_char(next);
		} else {
			text__escape(text, (unsigned char)*next++);
		}
	}
	return g_string_free(text, FALSE);
}

char *text__from_string(const char *string)
{
	return text__from_bytes(string, strlen(string));
}

char *text__from_format(const char *format, va_list arguments)
{
	g_autofree char *raw = g_strdup_vprintf(format, arguments);

	return text__from_string(raw);
}

char *text__from_code_points(const void *units, size_t size, unsigned width)
{
	GString *text = g_string_sized_new(size);

	for (size_t at = 0; width && at + width <= size; at += width) {
		gunichar c = 0;

		memcpy(&c, (const char *)units + at, MIN(width, sizeof(c)));
		append(text, GUINT32_FROM_LE(c));
	}
	return g_string_free(text, FALSE);
}

const char *text__base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

const char *text__after_last(const char *text, const char *part)
{
	const char *found = g_strrstr(text, part);

	return found ? found + strlen(part) : NULL;
}

bool text__has_any_prefix(const char *text, const char *const *prefixes)
{
	while (*prefixes && !g_str_has_prefix(text, *prefixes))
		prefixes++;
	return *prefixes;
}
