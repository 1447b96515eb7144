/* SPDX-License-Identifier: MIT */
#include "profile/source_files.h"

#include <errno.h>

struct source_files {
	GHashTable *by_path;
	GHashTable *withheld; /* problems, by a path and a name with a line break between them */
	size_t bytes;
};

static void free_file(void *file)
{
	g_bytes_unref(((struct source_file *)file)->content);
	g_free(((struct source_file *)file)->read_from);
	g_free(file);
}

struct source_files *source_files__new(void)
{
	struct source_files files = {.by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_file),
				     .withheld = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};

	return g_memdup2(&files, sizeof(files));
}

void source_files__free(struct source_files *files)
{
	if (!files)
		return;
	g_hash_table_unref(files->by_path);
	g_hash_table_unref(files->withheld);
	g_free(files);
}

static bool is_full(const struct source_files *files)
{
	return g_hash_table_size(files->by_path) >= MAX_SOURCE_FILES || files->bytes >= MAX_SOURCE_BYTES;
}

bool source_files__wants(const struct source_files *files, const char *path)
{
	const struct source_file *known = g_hash_table_lookup(files->by_path, path);

	return known ? !known->problem : !is_full(files);
}

static void put(struct source_files *files, const char *path, struct source_file file)
{
	g_hash_table_insert(files->by_path, g_strdup(path), g_memdup2(&file, sizeof(file)));
}

void source_files__add(struct source_files *files, const char *path, struct source_file file)
{
	const struct source_file *known = g_hash_table_lookup(files->by_path, path);

	if (known && known->content && !g_bytes_equal(known->content, file.content)) {
		source_files__refuse(files, path, "not the same file in all processes");
	} else if (!known && !is_full(files)) {
		files->bytes += g_bytes_get_size(g_bytes_ref(file.content));
		file.read_from = g_strdup(file.read_from);
		put(files, path, file);
	}
}

void source_files__refuse(struct source_files *files, const char *path, const char *problem)
{
	if (source_files__wants(files, path))
		put(files, path, (struct source_file){.problem = problem});
}

void source_files__withhold(struct source_files *files, const char *path, const char *name, const char *problem)
{
	g_hash_table_insert(files->withheld, g_strconcat(path, "\n", name, NULL), (void *)problem);
}

struct source_file source_files__find(const struct source_files *files, const struct function *function)
{
	g_autofree char *key = g_strconcat(function__path(function), "\n", function->name, NULL);
	const struct source_file *file = g_hash_table_lookup(files->by_path, function__path(function));
	const char *problem = g_hash_table_lookup(files->withheld, key);

	if (file && (file->problem || !problem))
		return *file;
	return (struct source_file){.problem = problem ?: function->path && is_full(files) ? PROBLEM_OF_LIMITS : NULL};
}

const char *source_files__problem_of(int cause)
{
	switch (cause) {
	case ENOENT:
	case ENOTDIR:
		return "not found";
	case EACCES:
		return "its user may not read it";
	case EPERM:
		return "krait cannot take on the rights of its user";
	case EFBIG:
		return "too large";
	case ENODEV:
		return "empty, or not a regular file";
	case ETIMEDOUT:
		return "its file system did not answer";
	default:
		return g_strerror(cause);
	}
}
