/* SPDX-License-Identifier: MIT */
#include "python/catalog.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "bounds.h"
#include "proc/file_access.h"
#include "proc/files.h"
#include "proc/procfs.h"
#include "util/budget.h"
#include "util/descriptor.h"
#include "util/message.h"

/* Of CPU time, for the files of one process. They decide themselves how long they take. */
#define MAX_SEARCH_NS (500 * NS_PER_MS)

/* They are never forgotten, and anybody can make many. */
#define MAX_INTERPRETERS_PER_OWNER 1024

struct catalog {
	GPtrArray *interpreters;
	GHashTable *by_file;        /* a file's identity, as text, to its interpreter or NULL */
	GHashTable *added_by_owner; /* how many interpreters were first seen in a user's files */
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

static struct interpreter *find(const struct catalog *catalog, struct interpreter *interpreter)
{
	GPtrArray *all = catalog->interpreters;

	for (unsigned id = 0; id < all->len; id++) {
		interpreter->descriptor.id = id;
		if (memcmp(all->pdata[id], (const void *)interpreter, sizeof(*interpreter)) == 0)
			return all->pdata[id];
	}
	return NULL;
}

static struct interpreter *add(struct catalog *catalog, struct interpreter *interpreter)
{
	GPtrArray *all = catalog->interpreters;

	interpreter->descriptor.id = all->len;
	g_ptr_array_add(all, g_memdup2(interpreter, sizeof(*interpreter)));
	return all->pdata[all->len - 1];
}

static struct interpreter *intern(struct catalog *catalog, struct interpreter *interpreter, int fd)
{
	struct interpreter *known = find(catalog, interpreter);
	struct stat status;
	unsigned added;
	void *owner;

	if (known || file_access__stat(fd, &status))
		return known;
	owner = GUINT_TO_POINTER(status.st_uid);
	added = GPOINTER_TO_UINT(g_hash_table_lookup(catalog->added_by_owner, owner));
	if (added == MAX_INTERPRETERS_PER_OWNER)
		return NULL;
	g_hash_table_insert(catalog->added_by_owner, owner, GUINT_TO_POINTER(added + 1));
	if (added + 1 == MAX_INTERPRETERS_PER_OWNER)
		message__with_remedy("restart krait, if they are real",
				     "user %u has %u different interpreters; further ones are not recognised",
				     status.st_uid, MAX_INTERPRETERS_PER_OWNER);
	return add(catalog, interpreter);
}

const struct interpreter *catalog__examine(struct catalog *catalog, int fd)
{
	g_autofree char *identity = files__identity(fd);
	uint64_t hangs = hangs__count_in_thread();
	struct interpreter examined;
	void *interpreter;
	bool is_interpreter;

	if (!identity)
		return NULL;
	if (g_hash_table_lookup_extended(catalog->by_file, identity, NULL, &interpreter))
		return interpreter;

	catalog->files_examined++;
	is_interpreter = interpreter__examine(fd, &examined);
	/* What could not be read may have decided, so the file is examined again next time. */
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

/* Passes over the mapping that starts at `known_text`. */
static int search(struct catalog *catalog, pid_t pid, uint64_t known_text, const struct interpreter **interpreter,
		  uint64_t *text)
{
	g_autoptr(GArray) mappings = g_array_new(FALSE, FALSE, sizeof(struct code_mapping));
	pid_t thread = procfs__live_thread(pid);
	uint64_t hangs = hangs__count_in_thread();
	int result = files__code_mappings(thread, mappings);
	struct budget budget = {.limit_ns = MAX_SEARCH_NS};

	if (result)
		return result;
	result = -ENOEXEC;
	budget__start(&budget);
	/* In the order of the search in the kernel: the executable, which is lowest, then from the top down. */
	for (unsigned i = 0; i < mappings->len && budget__has_time(&budget); i++) {
		const struct code_mapping *mapping =
			&g_array_index(mappings, struct code_mapping, i ? mappings->len - i : 0);
		int fd = mapping->start == known_text ? -EEXIST
						      : files__open_mapped(thread, mapping->start, mapping->end);

		if (fd == -EPERM || fd == -EACCES)
			result = fd;
		if (fd < 0)
			continue;
		*interpreter = catalog__examine(catalog, fd);
		if (text)
			*text = mapping->start;
		if (*interpreter && (*interpreter)->descriptor.text_offset == mapping->file_offset)
			return fd;
		close(fd);
	}
	if (hangs__count_in_thread() == hangs)
		return result;
	hangs__affect(pid);
	return -ETIMEDOUT;
}

int catalog__find_in_process(struct catalog *catalog, pid_t pid, const struct interpreter **interpreter, uint64_t *text)
{
	return search(catalog, pid, 0, interpreter, text);
}

const struct interpreter *catalog__find_second(struct catalog *catalog, pid_t pid, uint64_t first_text, uint64_t *text)
{
	const struct interpreter *interpreter;
	auto_close int fd = search(catalog, pid, first_text, &interpreter, text);

	return fd < 0 ? NULL : interpreter;
}
