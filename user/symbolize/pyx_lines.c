/* SPDX-License-Identifier: MIT */
#include "symbolize/pyx_lines.h"

#include "cython/generated_c.h"
#include "proc/debug_link.h"
#include "proc/files.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/source_name.h"
#include "util/text.h"

#define MAX_GENERATED_FILES 16

/* An installer writes files in any order. A C file that is this much newer than its module is a later build's. */
#define INSTALL_SECONDS 30

GHashTable *pyx_lines__new_cache(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)generated_c__free);
}

static struct generated_c *read_from(const struct binary_source *source, const char *directory, const char *path)
{
	g_autofree char *full = g_build_filename(path[0] == '/' || !directory ? "/" : directory, path, NULL);
	auto_close int fd = debug_link__open(source->root, full, source->fd);
	struct stat status;

	if (fd < 0 || files__stat(fd, &status) ||
	    status.st_mtim.tv_sec > (time_t)(source->modified_ns / NS_PER_SECOND) + INSTALL_SECONDS)
		return NULL;
	return generated_c__read(fd);
}

void pyx_lines__find(GHashTable *cache, const struct binary_source *source, const struct source_frame *frame,
		     const char **path, int *line)
{
	void *generated = NULL;

	if (!frame->file || frame->line <= 0)
		return;
	if (source_name__is_cython_input(frame->file)) {
		*path = frame->file;
		*line = frame->line;
	} else if (source_name__is_cython_output(frame->file) &&
		   !g_hash_table_lookup_extended(cache, frame->file, NULL, &generated) &&
		   g_hash_table_size(cache) < MAX_GENERATED_FILES) {
		g_autofree char *beside = g_path_get_dirname(source->path);

		generated = read_from(source, beside, text__base_name(frame->file))
				    ?: read_from(source, frame->directory, frame->file);
		g_hash_table_insert(cache, g_strdup(frame->file), generated);
	}
	if (generated)
		generated_c__lookup(generated, frame->line, path, line);
}
