/* SPDX-License-Identifier: MIT */
#include "python/import_root.h"

#include <string.h>

#include "util/source_name.h"
#include "util/text.h"

static const char *in_library(const char *path)
{
	return source_name__in_packages(path) ?: source_name__in_standard_library(path);
}

/* Nothing counts as being in "/", which is the working directory of most daemons. */
static const char *in_directory(const char *path, const char *directory)
{
	return directory && g_str_has_prefix(path, directory) && path[strlen(directory)] == '/'
		       ? path + strlen(directory) + 1
		       : NULL;
}

static const char *from_package(const char *path, const char *package)
{
	g_autofree char *directory = package ? g_strconcat("/", package, "/", NULL) : NULL;
	const char *found = directory ? g_strrstr(path, directory) : NULL;

	return found ? found + 1 : NULL;
}

/* Keeps the last directory, since billing/utils.py and search/utils.py would otherwise look alike. */
static const char *with_directory(const char *path)
{
	const char *name = text__base_name(path);

	return name - path > 1 ? (const char *)memrchr(path, '/', name - 1 - path) + 1 : name;
}

/* Each is a suffix of the same path, or NULL. */
static const char *shorter(const char *a, const char *b)
{
	return !a || (b && b > a) ? b : a;
}

static const char *shorten(const char *path, const struct import_roots *roots)
{
	const char *shortest =
		shorter(in_directory(path, roots->script_directory),
			shorter(in_directory(path, roots->working_directory), text__after_last(path, "/src/")));

	for (char **directory = roots->search_path; directory && *directory; directory++)
		shortest = shorter(shortest, in_directory(path, *directory));
	return in_library(path) ?: shortest ?: from_package(path, roots->package) ?: with_directory(path);
}

/* Cython's paths are relative to the directory of the build, and "?" stands for a name that could not be read. */
static bool is_relative_to_process(const char *name)
{
	return *name && !strchr("<?", *name) && !source_name__is_cython(name);
}

struct source_path import_root__resolve(const char *name, const struct import_roots *roots)
{
	const char *as_given = g_str_has_prefix(name, "./") ? name + strlen("./") : name;
	char *whole;

	if (g_path_is_absolute(name)) {
		whole = g_canonicalize_filename(name, NULL);
		return (struct source_path){whole, g_strdup(shorten(whole, roots))};
	}
	if (!roots->working_directory || !is_relative_to_process(name))
		return (struct source_path){.shortened = g_strdup(as_given)};
	whole = g_canonicalize_filename(name, roots->working_directory);
	return (struct source_path){
		whole, g_strdup(in_library(whole) ?: in_directory(whole, roots->script_directory) ?: as_given)};
}
