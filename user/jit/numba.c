/* SPDX-License-Identifier: MIT */
#include "jit/numba.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "util/text.h"

#define NESTED_NAME "_ZN"
#define WRAPPER_NAMESPACE "7cpython" /* of the function through which Python calls the compiled one */
#define PARALLEL_LOOP "__numba_parfor_gufunc"
#define ESCAPE_BYTES 3
#define MAX_CHARACTER_BYTES 4

/* Takes a length and that many characters from `*rest`. Returns NULL if there are none. */
static char *take_part(const char **rest)
{
	char *start;
	size_t length = g_ascii_isdigit(**rest) ? strtoul(*rest, &start, 10) : 0;

	if (!length || strnlen(start, length) < length)
		return NULL;
	*rest = start + length;
	return g_strndup(start, length);
}

/* Returns the byte that an escape such as "_3c" stands for, or 0. */
static unsigned char escaped_byte(const char *text)
{
	if (text[0] != '_' || !g_ascii_isxdigit(text[1]) || !g_ascii_isxdigit(text[2]))
		return 0;
	return g_ascii_xdigit_value(text[1]) << 4 | g_ascii_xdigit_value(text[2]);
}

/*
 * Numba does not escape the underscore itself, so "grid_3d" could be "grid=". Only what a qualified name can hold is
 * taken for an escape: the brackets of <locals> or <lambda>, and letters beyond ASCII.
 */
static void append_unescaped(GString *name, const char *part)
{
	if (g_str_has_prefix(part, "_3c") && g_str_has_suffix(part + ESCAPE_BYTES, "_3e")) {
		g_string_append_printf(name, "<%.*s>", (int)strlen(part) - 2 * ESCAPE_BYTES, part + ESCAPE_BYTES);
		return;
	}
	while (*part) {
		char bytes[MAX_CHARACTER_BYTES + 1] = {0};
		gunichar letter;

		for (size_t i = 0; i < MAX_CHARACTER_BYTES && escaped_byte(part + i * ESCAPE_BYTES); i++)
			bytes[i] = (char)escaped_byte(part + i * ESCAPE_BYTES);
		letter = g_utf8_get_char_validated(bytes, -1);
		if (letter > G_MAXINT8 && g_unichar_validate(letter) && g_unichar_isalpha(letter)) {
			g_string_append_unichar(name, letter);
			part += (size_t)g_unichar_to_utf8(letter, NULL) * ESCAPE_BYTES;
		} else {
			g_string_append_c(name, *part++);
		}
	}
}

/* The first tag is the serial number, as in "B2v1". That sets Numba's symbols apart from those of C++. */
static bool is_serial_number(const char *rest)
{
	g_autofree char *tag = *rest++ == 'B' ? take_part(&rest) : NULL;

	return tag && tag[0] == 'v' && tag[1] && !tag[1 + strspn(tag + 1, G_CSET_DIGITS)];
}

char *numba__name(const char *symbol)
{
	/* The wrappers for C callbacks and for ufuncs put a word and a dot in front, as in "cfunc._ZN". */
	const char *rest = strstr(symbol, NESTED_NAME);
	g_autoptr(GString) name = g_string_new(NULL);

	if (!rest || (rest > symbol && rest[-1] != '.'))
		return NULL;
	rest += strlen(NESTED_NAME);
	if (g_str_has_prefix(rest, WRAPPER_NAMESPACE))
		rest += strlen(WRAPPER_NAMESPACE);
	for (char *part; (part = take_part(&rest)); g_free(part)) {
		/* The body of a prange() loop is named for an address, which would differ from run to run. */
		if (g_str_has_prefix(part, PARALLEL_LOOP))
			g_string_assign(name, "<parallel loop>");
		else
			append_unescaped(g_string_append(name, name->len ? "." : ""), part);
	}
	return name->len && is_serial_number(rest) ? text__from_string(name->str) : NULL;
}
