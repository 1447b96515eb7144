/* SPDX-License-Identifier: MIT */
#include "cython/symbol.h"

#include <string.h>

#define MAX_SCOPES 32

static bool skip(const char **text, const char *prefix)
{
	if (!g_str_has_prefix(*text, prefix))
		return false;
	*text += strlen(prefix);
	return true;
}

/* Returns 0 if there are no digits. The result is capped at some number above MAX_CYTHON_NAME_BYTES. */
static size_t read_number(const char **text)
{
	size_t number = 0;

	for (; g_ascii_isdigit(**text); (*text)++)
		number = MIN(number, MAX_CYTHON_NAME_BYTES) * 10 + g_ascii_digit_value(**text);
	return number;
}

/* Skips a prefix like "__pyx_fuse_0_1", which has an index for each fused type. */
static bool skip_fused_prefix(const char **text)
{
	if (!skip(text, "__pyx_fuse_"))
		return false;
	read_number(text);
	while ((*text)[0] == '_' && g_ascii_isdigit((*text)[1])) {
		(*text)++;
		read_number(text);
	}
	return true;
}

/* Reads one scope, and appends it and a dot. The text must be valid UTF-8, since the length counts characters. */
static bool read_scope(const char **text, GString *scopes)
{
	const char *start = *text, *end;
	size_t length = read_number(&start);

	if (!length)
		return false;
	for (end = start; length && *end; length--)
		end = g_utf8_next_char(end);
	if (end[0] != '_' || !end[1])
		return false;
	g_string_append_len(scopes, start, end - start);
	g_string_append_c(scopes, '.');
	*text = end + 1;
	return true;
}

/* For a lambda's body and a fused cpdef function, a part of the name is itself a C name with scopes to remove. */
static const char *plain_part(const char *part)
{
	g_autoptr(GString) ignored = g_string_new(NULL);
	bool is_fused = skip_fused_prefix(&part);

	if (((is_fused && skip(&part, "__pyx_f_")) || skip(&part, "__pyx_lambda_funcdef_")) &&
	    g_utf8_validate(part, -1, NULL)) {
		while (read_scope(&part, ignored))
			;
	}
	return part;
}

char *cython_name__from_punycode(const char *text)
{
	const char *digits = strrchr(text, '_');
	g_autofree char *label = NULL, *decoded = NULL;

	/* GLib decodes Punycode only within host names, in which a dot would begin another label. */
	if (!digits || !g_str_is_ascii(text) || strchr(text, '.') || strpbrk(digits, G_CSET_A_2_Z "-"))
		return NULL;
	label = g_strdup_printf("xn--%.*s-%s", (int)(digits - text), text, digits + 1);
	decoded = g_hostname_to_unicode(label);
	return decoded && g_utf8_validate(decoded, -1, NULL) ? g_steal_pointer(&decoded) : NULL;
}

char *cython_name__plain(const char *name)
{
	const char *plain[MAX_SCOPES + 1] = {0};
	g_auto(GStrv) parts = NULL;

	if (!strstr(name, "__pyx_"))
		return g_strdup(name);
	parts = g_strsplit(name, ".", MAX_SCOPES);
	for (unsigned i = 0; parts[i]; i++)
		plain[i] = plain_part(parts[i]);
	return g_strjoinv(".", (char **)plain);
}

char *cython_name__of_event(const char *name)
{
	const char *indices = name, *rest = name;
	g_autofree char *plain = cython_name__plain(name);

	if (!skip(&indices, "__pyx_fuse_") || !skip_fused_prefix(&rest))
		return g_strdup(name);
	return g_strdup_printf("%s[%.*s]", plain, (int)(rest - indices), indices);
}

const char *cython_name__of_code(const char *name)
{
	const char *last = cython_name__last(name);
	const char *number = g_str_has_prefix(last, "lambda") ? last + strlen("lambda") : NULL;

	return number && !number[strspn(number, "0123456789")] ? "<lambda>" : last;
}

const char *cython_name__last(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 : name;
}

static int compare_names(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
	return strcmp(left, right);
}

GTree *cython_name__new_tree(void)
{
	return g_tree_new_full(compare_names, NULL, NULL, g_free);
}

bool cython_name__is_special(const char *name)
{
	name = cython_name__last(name);
	return skip(&name, "__") && g_str_has_suffix(name, "__");
}

/* Wrappers have a counter, except a lambda's. Bodies have one, except the first in a scope. A cdef has none. */
static void add_candidates(const char *text, enum symbol_kind kind, GPtrArray *candidates)
{
	g_autoptr(GString) scopes = g_string_new(NULL);

	for (int depth = 0; depth < MAX_SCOPES && read_scope(&text, scopes); depth++) {
		const char *name = text;
		bool has_counter = read_number(&name);
		g_autofree char *candidate = g_strconcat(scopes->str, name, NULL);
		bool is_lambda = g_str_has_prefix(name, "lambda") || g_str_has_prefix(name, "__pyx_lambda_");

		if (has_counter ? kind == SYMBOL_CDEF : kind == SYMBOL_WRAPPER && !is_lambda)
			continue;
		if (dotted_name__is_valid(candidate))
			g_ptr_array_add(candidates, cython_name__plain(candidate));
	}
}

/* Returns the symbol without C++ mangling, and without a compiler's suffix such as ".isra.0" or ".cold". */
static char *c_name(const char *symbol)
{
	size_t length;

	if (skip(&symbol, "_Z")) {
		skip(&symbol, "N12_GLOBAL__N_1");
		skip(&symbol, "L");
		length = read_number(&symbol);
		if (strnlen(symbol, length) < length)
			return NULL;
	} else {
		for (length = 0; length <= MAX_CYTHON_NAME_BYTES && symbol[length] && symbol[length] != '.';)
			length++;
	}
	return length <= MAX_CYTHON_NAME_BYTES ? g_strndup(symbol, length) : NULL;
}

/* Reads the kind, which follows "__pyx_". */
static enum symbol_kind read_kind(const char **text)
{
	static const struct {
		const char *prefix;
		enum symbol_kind kind;
	} kinds[] = {
		{"pw_", SYMBOL_WRAPPER},
		{"pf_", SYMBOL_BODY},
		{"f_", SYMBOL_CDEF},
		{"gb_", SYMBOL_GENERATOR},
		{"tp_", SYMBOL_SHIM},
		{"lambda_funcdef_", SYMBOL_LAMBDA},
		{"pymod_exec_", SYMBOL_MODULE},
		{"getprop_", SYMBOL_SHIM},
		{"setprop_", SYMBOL_SHIM},
		{"sq_", SYMBOL_SHIM},
		{"mp_", SYMBOL_SHIM},
		{"nb_", SYMBOL_SHIM},
		{"specialmethod_", SYMBOL_SHIM},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		if (skip(text, kinds[i].prefix))
			return kinds[i].kind;
	}
	return SYMBOL_HELPER;
}

/* Takes a name that begins with "__pyx_". */
static enum symbol_kind parse_name(const char *name, GPtrArray *candidates)
{
	const char *text = name + strlen("__pyx_");
	enum symbol_kind kind = read_kind(&text);

	if (kind == SYMBOL_LAMBDA)
		g_ptr_array_add(candidates, cython_name__plain(name));
	if (kind != SYMBOL_WRAPPER && kind != SYMBOL_BODY && kind != SYMBOL_CDEF)
		return kind;
	/* These are helpers that are written in Cython, and adapters for overrides that take more arguments. */
	if (skip(&text, "__pyx_") || skip(&text, "15View_dot_MemoryView_") || skip(&text, "11cfunc_dot_to_py_") ||
	    strstr(text, "__pyx_wrap_"))
		return SYMBOL_HELPER;
	add_candidates(text, kind, candidates);
	return candidates->len ? kind : SYMBOL_FOREIGN;
}

enum symbol_kind cython_symbol__parse(const char *symbol, GPtrArray *candidates)
{
	g_autofree char *whole = c_name(symbol), *encoded = NULL, *decoded = NULL;
	const char *name = whole;

	if (!name || !g_str_is_ascii(name))
		return SYMBOL_FOREIGN;
	skip_fused_prefix(&name);
	if (skip(&name, "__Pyx"))
		return SYMBOL_HELPER;
	if (!skip(&name, "__pyx_U"))
		return g_str_has_prefix(name, "__pyx_") ? parse_name(name, candidates) : SYMBOL_FOREIGN;
	encoded = g_strconcat("__pyx_", name, NULL);
	decoded = cython_name__from_punycode(encoded);
	return decoded && g_str_has_prefix(decoded, "__pyx_") ? parse_name(decoded, candidates) : SYMBOL_FOREIGN;
}
