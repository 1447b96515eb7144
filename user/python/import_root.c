/* SPDX-License-Identifier: MIT */
#include "python/import_root.h"

#include <glib.h>
#include <string.h>

#include "process/files.h"
#include "util/text.h"

#define MAX_PACKAGE_DEPTH 32

static const char *after_last(const char *path, const char *folder)
{
	const char *found = g_strrstr(path, folder);

	return found ? found + strlen(folder) : NULL;
}

/* The standard library is in lib/python3.13, lib64/python3.13t and the like. */
static const char *in_standard_library(const char *path)
{
	const char *version = after_last(path, "/python3.");
	const char *end;

	if (!version || !(g_strrstr_len(path, version - path, "/lib/python3.") ||
			  g_strrstr_len(path, version - path, "/lib64/python3.")))
		return NULL;
	end = version + strspn(version, "0123456789td");
	return *end == '/' ? end + 1 : NULL;
}

/* Takes in each enclosing folder for as long as that is a package. `in_home` is the part of the path below home. */
static const char *with_packages(const char *path, int root, const char *in_home)
{
	const char *start = text__base_name(path);

	for (int depth = 0; root >= 0 && depth < MAX_PACKAGE_DEPTH && start - path > 1 && start != in_home; depth++) {
		g_autofree char *marker = g_strdup_printf("%.*s__init__.py", (int)(start - path), path);

		if (!files__exists(root, marker))
			break;
		start = (const char *)memrchr(path, '/', start - 1 - path) + 1;
	}
	return start;
}

const char *import_root__shorten(const char *path, int root, const char *home)
{
	const char *in_home =
		home && g_str_has_prefix(path, home) && path[strlen(home)] == '/' ? path + strlen(home) + 1 : NULL;
	const char *found;

	/* <string>, <frozen os>, or a path that is relative already. */
	if (path[0] != '/')
		return g_str_has_prefix(path, "./") ? path + strlen("./") : path;
	if ((found = after_last(path, "/site-packages/")) || (found = after_last(path, "/dist-packages/")) ||
	    (found = in_standard_library(path)))
		return *found ? found : path;

	found = with_packages(path, root, in_home);
	/* A namespace package has no __init__.py. */
	if (found == text__base_name(path) && in_home)
		found = in_home;
	if (g_str_has_prefix(found, "./"))
		found += strlen("./");
	return *found ? found : path;
}
