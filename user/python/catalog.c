/* SPDX-License-Identifier: MIT */
#include "python/catalog.h"

#include <string.h>

#include "bounds.h"
#include "proc/files.h"
#include "proc/maps.h"
#include "proc/procfs.h"
#include "util/budget.h"
#include "util/descriptor.h"
#include "util/message.h"

/* A process chooses its files, and so how long they take to examine. This limits the CPU time for one process. */
#define MAX_SEARCH_NS (500 * NS_PER_MS)

/* Interpreters are never forgotten, and any user can create many, so they are limited for each file owner. */
#define MAX_INTERPRETERS_PER_OWNER 1024

struct catalog {
	GPtrArray *interpreters;
	GHashTable *by_file;        /* files__identity() to the file's interpreter, or to NULL */
	GHashTable *added_by_owner; /* uid to the number of interpreters that were first seen in that user's files */
	uint64_t files_examined;
};

struct catalog *catalog__new(void)
{
	struct catalog *catalog = g_new0(struct catalog, 1);

	catalog->interpreters = g_ptr_array_new_with_free_func(g_free);
	catalog->by_file = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	catalog->added_by_owner = g_hash_table_new(NULL, NULL);
	return catalog;
}

void catalog__free(struct catalog *catalog)
{
	if (!catalog)
		return;
	g_ptr_array_unref(catalog->interpreters);
	g_hash_table_unref(catalog->by_file);
	g_hash_table_unref(catalog->added_by_owner);
	g_free(catalog);
}

static bool count_for_owner(struct catalog *catalog, uid_t owner)
{
	unsigned added = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->added_by_owner, GUINT_TO_POINTER(owner))) + 1;

	g_hash_table_insert(catalog->added_by_owner, GUINT_TO_POINTER(owner), GUINT_TO_POINTER(added));
	if (added == MAX_INTERPRETERS_PER_OWNER)
		message__with_remedy("restart krait, if they are real",
				     "user %u has %u different interpreters; further ones are not recognised", owner,
				     added);
	return added <= MAX_INTERPRETERS_PER_OWNER;
}

static struct interpreter *intern(struct catalog *catalog, struct interpreter *interpreter, int fd)
{
	GPtrArray *all = catalog->interpreters;
	uint32_t *id = &interpreter->info.id;
	struct stat status;

	for (*id = 0; *id < all->len; ++*id) {
		if (memcmp(all->pdata[*id], (const void *)interpreter, sizeof(*interpreter)) == 0)
			return all->pdata[*id];
	}
	if (files__stat(fd, &status) || !count_for_owner(catalog, status.st_uid))
		return NULL;
	g_ptr_array_add(all, g_memdup2(interpreter, sizeof(*interpreter)));
	return all->pdata[*id];
}

const struct interpreter *catalog__examine(struct catalog *catalog, int fd)
{
	g_autofree char *identity = files__identity(fd);
	uint64_t hangs = hangs__count_in_thread();
	struct interpreter examined;
	void *interpreter = NULL;
	bool is_interpreter;

	if (!identity || g_hash_table_lookup_extended(catalog->by_file, identity, NULL, &interpreter))
		return interpreter;
	catalog->files_examined++;
	is_interpreter = interpreter__examine(fd, &examined);
	/* A read that hung may have changed the result, so it is not cached. */
	if (hangs__count_in_thread() != hangs)
		return NULL;
	interpreter = is_interpreter ? intern(catalog, &examined, fd) : NULL;
	if (g_hash_table_size(catalog->by_file) >= MAX_FILES)
		g_hash_table_remove_all(catalog->by_file);
	g_hash_table_insert(catalog->by_file, g_steal_pointer(&identity), interpreter);
	return interpreter;
}

const struct interpreter *catalog__by_id(const struct catalog *catalog, uint32_t id)
{
	return id < catalog->interpreters->len ? catalog->interpreters->pdata[id] : NULL;
}

uint64_t catalog__files_examined(const struct catalog *catalog)
{
	return catalog->files_examined;
}

/* Skips the mapping that starts at `known_text`. */
static int search(struct catalog *catalog, pid_t pid, uint64_t known_text, const struct interpreter **interpreter,
		  uint64_t *text)
{
	g_autoptr(GArray) mappings = g_array_new(FALSE, FALSE, sizeof(struct code_mapping));
	pid_t thread = procfs__live_thread(pid);
	uint64_t hangs = hangs__count_in_thread();
	struct budget budget = {.limit_ns = MAX_SEARCH_NS};
	int cause = ENOEXEC;

	if (!maps__list_code_files(thread, mappings))
		return -1;
	budget__start(&budget);
	/* The order is the same as in BPF: first the executable, which is lowest, and then from the top down. */
	for (unsigned i = 0; i < mappings->len && budget__has_time(&budget); i++) {
		const struct code_mapping *mapping =
			&g_array_index(mappings, struct code_mapping, i ? mappings->len - i : 0);
		auto_close int fd = mapping->start == known_text
					    ? set_errno(EEXIST)
					    : maps__open_file(thread, mapping->start, mapping->end);

		if (fd < 0) {
			cause = errno == EPERM || errno == EACCES ? errno : cause;
			continue;
		}
		*interpreter = catalog__examine(catalog, fd);
		if (text)
			*text = mapping->start;
		if (*interpreter && (*interpreter)->info.text_offset == mapping->file_offset)
			return g_steal_fd(&fd);
	}
	if (hangs__count_in_thread() == hangs)
		return set_errno(cause);
	hangs__affect(pid);
	return set_errno(ETIMEDOUT);
}

int catalog__open_interpreter(struct catalog *catalog, pid_t pid, const struct interpreter **interpreter,
			      uint64_t *text)
{
	return search(catalog, pid, 0, interpreter, text);
}

const struct interpreter *catalog__find_second(struct catalog *catalog, pid_t pid, uint64_t first_text, uint64_t *text)
{
	const struct interpreter *interpreter;
	auto_close int fd = search(catalog, pid, first_text, &interpreter, text);

	return fd < 0 ? NULL : interpreter;
}
