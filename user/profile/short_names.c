/* SPDX-License-Identifier: MIT */
#include "profile/short_names.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define MAX_NAME_CHARACTERS 90
#define DEEPEST_SHOWN 4
#define GAP "..."
#define HASH_FORMAT " #%06x"
#define HASH_MASK 0xffffffu

/* Returns the length of a token at `at` whose angle brackets are no brackets, as in "operator<<" and "->"; or 0. */
static size_t operator_length(const char *at)
{
	static const char *const operators[] = {"operator<=>", "operator<<", "operator>>", "operator->",
						"operator<",   "operator>",  "->"};

	for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
		if (g_str_has_prefix(at, operators[i]))
			return strlen(operators[i]);
	}
	return 0;
}

/* In Rust's `<Vec<T> as Drop>::drop` and `<impl Sum for f64>::sum`, the brackets hold a part of the name itself. */
static bool opens_qualifier(const char *name, const char *at)
{
	return at == name || g_str_has_prefix(at, "<impl ");
}

/* Returns the name with GAP in place of all arguments that are nested more than `shown` deep. */
static char *without_arguments(const char *name, unsigned shown)
{
	GString *text = g_string_new(NULL);
	unsigned depth = 0;

	for (const char *at = name; *at;) {
		size_t length = operator_length(at);
		bool opens = !length && (*at == '<' || *at == '(') && (depth || !opens_qualifier(name, at));
		bool closes = !length && (*at == '>' || *at == ')') && depth;

		depth -= closes;
		if (depth <= shown)
			g_string_append_len(text, at, (gssize)MAX(length, 1));
		if (opens && depth++ == shown && at[1] != ')')
			g_string_append(text, GAP);
		at += MAX(length, 1);
	}
	return g_string_free(text, FALSE);
}

/* The end of a name is the function's own, so it gets the larger part. */
static char *without_middle(const char *name)
{
	const char *head_end = g_utf8_offset_to_pointer(name, MAX_NAME_CHARACTERS / 3);
	const char *tail =
		g_utf8_offset_to_pointer(name + strlen(name), (glong)strlen(GAP) - MAX_NAME_CHARACTERS * 2 / 3);

	return g_strdup_printf("%.*s" GAP "%s", (int)(head_end - name), name, tail);
}

static bool fits(const char *name)
{
	return g_utf8_strlen(name, -1) <= MAX_NAME_CHARACTERS;
}

static char *shorten(const char *name)
{
	for (unsigned shown = DEEPEST_SHOWN;; shown--) {
		g_autofree char *shorter = without_arguments(name, shown);

		if (fits(shorter))
			return g_steal_pointer(&shorter);
		if (!shown)
			return without_middle(shorter);
	}
}

char *function__short_text(const struct function *function, int32_t line)
{
	struct function copy = *function;
	g_autofree char *shorter = NULL, *name = NULL;

	if (function->kind == KIND_NATIVE && !fits(function->name)) {
		shorter = shorten(function->name);
		copy.name = name = g_strdup_printf("%s" HASH_FORMAT, shorter,
						   XXH32(function->name, strlen(function->name), 0) & HASH_MASK);
	}
	return function__text(&copy, line);
}
