/* SPDX-License-Identifier: MIT */
#include "report/report_sources.h"

#include <fcntl.h>
#include <stdlib.h>

#include "proc/helpers.h"
#include "proc/user_file.h"
#include "util/descriptor.h"
#include "util/error.h"
#include "util/text.h"

/* This is all that the page tells of a path elsewhere, since even a file's existence is the user's own business. */
#define NOT_ALLOWED "not a Python file below the working directory, or below --source-dir if that is given"

#define FOUND_ELSEWHERE "This file was found by its short path, and may differ from the one that ran."

struct report_sources {
	GPtrArray *directories; /* without links, and each with a final slash */
	struct file_user user;
	int root;
};

static bool add_directory(struct report_sources *sources, const char *path, GError **error)
{
	g_autofree char *with_slash = g_strconcat(path, "/", NULL);
	g_autofree char *real = *path ? realpath(with_slash, NULL) : NULL;

	if (!real)
		return error__set_code(error, EINVAL, "name a directory that holds the program's source files",
				       "cannot use --source-dir '%s': %s", path, g_strerror(*path ? errno : ENOENT));
	g_ptr_array_add(sources->directories, g_strconcat(real, real[1] ? "/" : "", NULL));
	return true;
}

struct report_sources *report_sources__open(const GPtrArray *directories, GError **error)
{
	auto_free(report_sources) *sources = g_new(struct report_sources, 1);

	sources->directories = g_ptr_array_new_with_free_func(g_free);
	sources->root = open("/", O_PATH | O_CLOEXEC);
	for (unsigned i = 0; i < MAX(directories->len, 1); i++) {
		if (!add_directory(sources, directories->len ? directories->pdata[i] : ".", error))
			return NULL;
	}
	if (!file_user__of_invoker(&sources->user)) {
		error__set(error, NULL, "cannot read source files for a user in more than %d groups", MAX_GROUPS);
		return NULL;
	}
	helpers__keep_for(NEED_USER_IDS);
	return helpers__init(error) ? g_steal_pointer(&sources) : NULL;
}

void report_sources__free(struct report_sources *sources)
{
	if (!sources)
		return;
	g_ptr_array_unref(sources->directories);
	close_if_open(&sources->root);
	g_free(sources);
}

static bool is_python(const char *path)
{
	return g_str_has_suffix(path, ".py") || g_str_has_suffix(path, ".pyw");
}

static bool is_allowed(const struct report_sources *sources, const char *path)
{
	for (unsigned i = 0; i < sources->directories->len; i++) {
		if (g_str_has_prefix(path, sources->directories->pdata[i]))
			return is_python(path);
	}
	return false;
}

/* Returns false if no allowed file is at `path`. Links may lead into a directory or out of it, so the real path counts.
 */
static bool try_path(const struct report_sources *sources, struct source_files *files, const struct profile *profile,
		     const struct function *function, const char *path)
{
	bool is_original = g_str_equal(path, function__path(function)), is_found;
	g_autofree char *read_from = NULL;
	struct user_file file;

	if (!user_file__read(&file, sources->root, path, &sources->user, MAX_SOURCE_FILE_BYTES)) {
		int cause = errno;
		g_autofree char *without_dots = g_canonicalize_filename(path, "/");

		is_found = is_allowed(sources, without_dots) && cause != ENOENT && cause != ENOTDIR;
		if (is_found)
			source_files__refuse(files, function__path(function), source_files__problem_of(cause));
		return is_found;
	}
	is_found = is_allowed(sources, file.real_path);
	read_from = text__from_string(file.real_path);
	/* The times of another checkout's files say only when it was made. */
	if (is_found && is_original && profile->start_ns && file.modified_ns > profile->start_ns)
		source_files__refuse(files, path, "modified after the recording began");
	else if (is_found)
		source_files__add(files, function__path(function),
				  (struct source_file){.content = file.content,
						       .caveat = is_original ? NULL : FOUND_ELSEWHERE,
						       .read_from = read_from});
	user_file__clear(&file);
	return is_found;
}

static void read_file_of(const struct report_sources *sources, struct source_files *files,
			 const struct profile *profile, const struct function *function)
{
	const char *whole = function__path(function);
	bool is_found =
		g_path_is_absolute(whole) && is_python(whole) && try_path(sources, files, profile, function, whole);

	for (unsigned i = 0; !is_found && i < sources->directories->len; i++) {
		g_autofree char *path = g_canonicalize_filename(function->import_path ?: function->file,
								sources->directories->pdata[i]);

		is_found = is_allowed(sources, path) && try_path(sources, files, profile, function, path);
	}
	if (!is_found)
		source_files__refuse(files, whole, NOT_ALLOWED);
}

struct source_files *report_sources__read(const struct report_sources *sources, const struct profile *profile)
{
	g_autoptr(GHashTable) tried = g_hash_table_new(g_str_hash, g_str_equal);
	struct source_files *files = source_files__new();

	for (uint32_t i = 0; i < profile->functions->len; i++) {
		const struct function *function = profile__function(profile, i);
		const char *path = function__path(function);

		if (function->kind == KIND_PYTHON && *path && *path != '<' && source_files__wants(files, path) &&
		    g_hash_table_add(tried, (void *)path))
			read_file_of(sources, files, profile, function);
	}
	return files;
}
