/* SPDX-License-Identifier: MIT */
#include "targets/images.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "proc/environment.h"
#include "proc/procfs.h"
#include "python/command_line.h"
#include "util/clock.h"
#include "util/text.h"

#define FETCHING_BURST_NS (100 * NS_PER_MS)

/* A longer PYTHONPATH is ignored, since each process keeps a copy and each code object is compared with all of it. */
#define MAX_SEARCH_PATH_BYTES 4096

struct images {
	GHashTable *by_id;
	struct code_cache *codes;
	struct process_budget budget;
	enum service_detail detail;
};

struct images *images__new(struct code_cache *codes, enum service_detail detail)
{
	struct images *images = g_new(struct images, 1);

	*images = (struct images){
		.by_id = g_hash_table_new(g_int64_hash, g_int64_equal),
		.codes = codes,
		.budget = process_budget__of(FETCHING_BURST_NS),
		.detail = detail,
	};
	return images;
}

static gboolean free_image(void *id, void *value, void *context)
{
	struct images *images = context;
	struct image *image = value;

	(void)id;
	code_cache__drop(images->codes, &image->codes);
	g_free(image->origin.roots.script_directory);
	g_free(image->origin.roots.working_directory);
	g_free(image->origin.roots.package);
	g_strfreev(image->origin.roots.search_path);
	g_free(image->label);
	known_threads__free(image->threads);
	service__clear(&image->service);
	g_free(image);
	return TRUE;
}

void images__free(struct images *images)
{
	if (!images)
		return;
	g_hash_table_foreach_remove(images->by_id, free_image, images);
	g_hash_table_unref(images->by_id);
	process_budget__clear(&images->budget);
	g_free(images);
}

static char **search_path_of(pid_t thread, const char *working_directory)
{
	g_autofree char *value = environment__read(thread, "PYTHONPATH");
	char **directories = value && strlen(value) <= MAX_SEARCH_PATH_BYTES ? g_strsplit(value, ":", -1) : NULL;

	for (char **directory = directories; directory && *directory; directory++) {
		g_autofree char *whole = g_canonicalize_filename(*directory, working_directory ?: "/");

		g_free(*directory);
		*directory = text__from_string(whole);
	}
	return directories;
}

static struct import_roots roots_of(pid_t thread, const struct image *parent, const struct command_line *line)
{
	const char *script = line->script;
	g_autofree char *working = NULL, *relative = NULL, *directory = NULL;

	if (parent)
		return (struct import_roots){g_strdup(parent->origin.roots.script_directory),
					     g_strdup(parent->origin.roots.working_directory),
					     g_strdup(parent->origin.roots.package),
					     g_strdupv(parent->origin.roots.search_path)};
	working = procfs__read_raw_link(thread, "cwd");
	if (working && !g_path_is_absolute(working))
		g_clear_pointer(&working, g_free);
	if (script && (working || g_path_is_absolute(script))) {
		relative = g_path_get_dirname(script);
		directory = g_canonicalize_filename(relative, working);
	}
	return (struct import_roots){directory ? text__from_string(directory) : NULL,
				     working ? text__from_string(working) : NULL, g_strdup(line->package),
				     search_path_of(thread, working)};
}

/* A fork is of its parent's service, even if a new process title has overwritten its environment. */
static struct service service_of(enum service_detail detail, pid_t thread, const struct image *parent,
				 const char *program)
{
	struct service service = {0};

	if (detail == SERVICE_NOTHING)
		return service;
	if (!service__of(thread, detail == SERVICE_ALL && !parent, &service) && parent)
		return service__copy(&parent->service);
	if (parent || !service.name) {
		g_free(service.name);
		service.name = g_strdup(parent ? parent->service.name : program);
	}
	return service;
}

const struct image *images__begin(struct images *images, const struct process_record *record,
				  const struct interpreter *interpreter)
{
	g_autofree char *executable = g_strndup(record->executable, sizeof(record->executable));
	g_autofree char *exec_path = g_strndup(record->exec_path, sizeof(record->exec_path));
	struct command_line line = command_line__parse(executable, exec_path, record->arguments,
						       MIN(record->argument_bytes, sizeof(record->arguments)));
	pid_t thread = (pid_t)record->header.tid;
	/* A fork runs what its parent runs, even if it has changed its title or is past having arguments. */
	const struct image *parent = images__find(images, record->parent_image);
	struct image *image = g_new(struct image, 1);

	*image = (struct image){
		.id = record->header.image,
		.pid = (pid_t)record->header.pid,
		.label = g_strdup(parent ? parent->label : line.label),
		.service = service_of(images->detail, thread, parent, line.program),
		.threads = known_threads__new(interpreter, (pid_t)record->header.pid, record->text),
		.origin = {.interpreter = interpreter,
			   .budget = &images->budget,
			   .roots = roots_of(thread, parent, &line)},
	};
	command_line__clear(&line);
	g_hash_table_insert(images->by_id, &image->id, image);
	return image;
}

void images__end(struct images *images, uint64_t id)
{
	struct image *image = images__find(images, id);

	if (image) {
		g_hash_table_remove(images->by_id, &id);
		free_image(NULL, image, images);
	}
}

struct image *images__find(const struct images *images, uint64_t id)
{
	return g_hash_table_lookup(images->by_id, &id);
}

static void add_pid(G_GNUC_UNUSED void *id, void *image, void *pids)
{
	g_array_append_val((GArray *)pids, ((struct image *)image)->pid);
}

GArray *images__pids(const struct images *images)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));

	g_hash_table_foreach(images->by_id, add_pid, pids);
	return pids;
}

/* It takes two rounds, since the process's last samples may have come after the ring was drained. */
static gboolean free_if_gone(void *id, void *value, void *context)
{
	struct image *image = value;

	if (image->seemed_gone)
		return free_image(id, value, context);
	image->seemed_gone = kill(image->pid, 0) && errno == ESRCH;
	return FALSE;
}

void images__sweep(struct images *images)
{
	g_hash_table_foreach_remove(images->by_id, free_if_gone, images);
}
