/* SPDX-License-Identifier: MIT */
#include "symbolize/pyx_lines.h"

#include "cython/generated_c.h"
#include "proc/debug_link.h"
#include "proc/file_access.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/source_name.h"
#include "util/text.h"

#define MAX_GENERATED_FILES 16

/* An installer writes a package's files in any order. A C file that is newer than that is of a later build. */
#define INSTALL_SECONDS 30

struct pyx_lines {
	const struct binary_source *source;
	GHashTable *generated; /* by path; NULL for one that is not there */
};

struct pyx_lines *pyx_lines__new(const struct binary_source *source)
{
	struct pyx_lines *lines = g_new(struct pyx_lines, 1);

	lines->source = source;
	lines->generated = g_hash_table_new(g_str_hash, g_str_equal);
	return lines;
}

static void free_generated(void *path, void *generated, G_GNUC_UNUSED void *context)
{
	g_free(path);
	if (generated)
		generated_c__free(generated);
}

void pyx_lines__free(struct pyx_lines *lines)
{
	if (!lines)
		return;
	g_hash_table_foreach(lines->generated, free_generated, NULL);
	g_hash_table_unref(lines->generated);
	g_free(lines);
}

static struct generated_c *read_from(const struct binary_source *source, const char *directory, const char *path)
{
	g_autofree char *full = g_build_filename(path[0] == '/' || !directory ? "/" : directory, path, NULL);
	auto_close int fd = debug_link__open(source->root, full, source->fd);
	struct stat status;

	if (fd < 0 || file_access__stat(fd, &status) ||
	    status.st_mtim.tv_sec > (time_t)(source->modified_ns / NS_PER_SECOND) + INSTALL_SECONDS)
		return NULL;
	return generated_c__read(fd);
}

static const struct generated_c *generated_file(struct pyx_lines *lines, const struct source_frame *frame)
{
	const struct binary_source *source = lines->source;
	g_autofree char *beside = NULL;
	void *generated = NULL;

	if (g_hash_table_lookup_extended(lines->generated, frame->file, NULL, &generated) ||
	    g_hash_table_size(lines->generated) >= MAX_GENERATED_FILES)
		return generated;
	beside = g_path_get_dirname(source->path);
	generated = read_from(source, beside, text__base_name(frame->file))
			    ?: read_from(source, frame->directory, frame->file);
	g_hash_table_insert(lines->generated, g_strdup(frame->file), generated);
	return generated;
}

bool pyx_lines__find(struct pyx_lines *lines, const struct source_frame *frame, const char **path, int *line)
{
	const struct generated_c *generated;

	if (!frame->file || frame->line <= 0)
		return false;
	if (source_name__is_cython_input(frame->file)) {
		*path = frame->file;
		*line = frame->line;
		return true;
	}
	generated = source_name__is_cython_output(frame->file) ? generated_file(lines, frame) : NULL;
	return generated && generated_c__lookup(generated, frame->line, path, line);
}
