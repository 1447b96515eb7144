/* SPDX-License-Identifier: MIT */
#include "native/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#include "bounds.h"
#include "util/text.h"

typedef int demangler(const char *symbol, int options, demangle_callbackref append, void *context);

struct result {
	jmp_buf too_long;
	size_t size;
	char text[MAX_NAME_BYTES];
};

/* Back references let a short symbol stand for a name of any length. */
static void append(const char *piece, size_t size, void *context)
{
	struct result *result = context;

	if (size > sizeof(result->text) - result->size)
		longjmp(result->too_long, 1);
	memcpy(result->text + result->size, piece, size);
	result->size += size;
}

static bool try_with(demangler *method, const char *symbol, struct result *result)
{
	result->size = 0;
	if (setjmp(result->too_long))
		return false;
	return method(symbol, DMGL_NO_OPTS, append, result);
}

static void cut_suffix(char *symbol)
{
	static const char *const suffixes[] = {"@",     ".isra.",     ".part.", ".constprop.",
					       ".cold", ".lto_priv.", ".llvm.", ".localalias"};

	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		char *found = strstr(symbol, suffixes[i]);

		if (found && found != symbol)
			*found = '\0';
	}
}

char *demangle(const char *symbol)
{
	g_autofree char *plain = g_strndup(symbol, strnlen(symbol, MAX_NAME_BYTES));
	struct result result;

	cut_suffix(plain);
	/* Rust first: its older scheme is valid C++ too, but has escapes and a hash. */
	if (try_with(rust_demangle_callback, plain, &result) || try_with(cplus_demangle_v3_callback, plain, &result))
		return text__from_bytes(result.text, result.size);
	return text__from_string(plain);
}
