/* SPDX-License-Identifier: MIT */
#include "util/source_name.h"

#include <string.h>

#include "util/text.h"

static bool ends_in_any(const char *name, const char *const *endings)
{
	while (*endings && !g_str_has_suffix(name, *endings))
		endings++;
	return *endings;
}

bool source_name__is_python(const char *name)
{
	return ends_in_any(name, (const char *const[]){".py", ".pyc", ".pyw", ">", NULL});
}

bool source_name__is_cython(const char *name)
{
	return ends_in_any(name, (const char *const[]){".pyx", ".pxd", ".pxi", NULL});
}

bool source_name__is_cython_input(const char *name)
{
	return source_name__is_cython(name) || g_str_has_suffix(name, ".py");
}

bool source_name__is_cython_output(const char *name)
{
	return ends_in_any(name, (const char *const[]){".c", ".cc", ".cpp", ".cxx", NULL});
}

bool source_name__is_native(const char *name)
{
	static const char *const others[] = {".h", ".hpp", ".rs", ".go", ".S", ".s", ".f", ".f90", ".so", NULL};

	return source_name__is_cython_output(name) || ends_in_any(name, others);
}

const char *source_name__in_packages(const char *path)
{
	return text__after_last(path, "/site-packages/") ?: text__after_last(path, "/dist-packages/");
}

/* The standard library is in lib/python3.13, lib64/python3.13t and the like. */
const char *source_name__in_standard_library(const char *path)
{
	const char *version = text__after_last(path, "/python3.");
	const char *end;

	if (!version || !(g_strrstr_len(path, version - path, "/lib/python3.") ||
			  g_strrstr_len(path, version - path, "/lib64/python3.")))
		return NULL;
	end = version + strspn(version, "0123456789td");
	return *end == '/' ? end + 1 : NULL;
}
