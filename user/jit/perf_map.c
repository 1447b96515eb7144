/* SPDX-License-Identifier: MIT */
#include "jit/perf_map.h"

#include <fcntl.h>
#include <string.h>

#include "os/descriptors.h"
#include "proc/files.h"
#include "proc/procfs.h"
#include "util/clock.h"
#include "util/descriptor.h"

#define DIRECTORY "/tmp"
#define MAX_MAP_BYTES (64u << 20)
#define CHUNK_BYTES (256u << 10) /* also the longest line */
#define TAIL_BYTES 256
#define MAX_ANCESTORS 4

/* The table's group for all lines. Those of GDB's objects begin at 1. */
#define GROUP 0

/* A file's time and a process's start are each rounded down, by up to 10 ms. */
#define CLOCK_SLACK_NS (10 * NS_PER_MS)

struct perf_map {
	struct jit_table *table;
	int fd;
	bool has_inherited;
	uint64_t read_bytes; /* always whole lines */
	GBytes *tail;        /* the end of those, by which a rewritten file is told from a longer one; NULL at first */
};

struct perf_map *perf_map__new(struct jit_table *table)
{
	return g_memdup2(&(struct perf_map){.table = table, .fd = -1}, sizeof(struct perf_map));
}

static void rewind_map(struct perf_map *map)
{
	map->read_bytes = 0;
	g_clear_pointer(&map->tail, g_bytes_unref);
}

void perf_map__free(struct perf_map *map)
{
	rewind_map(map);
	close_if_open(&map->fd);
	g_free(map);
}

/* Returns when the file was last written to, by the monotonic clock. */
static int64_t written_ns(const struct stat *status)
{
	uint64_t age_ns = clock_ns(CLOCK_REALTIME) - (status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec);

	return (int64_t)(clock_ns(CLOCK_MONOTONIC) - age_ns);
}

static bool take_number(char **text, uint64_t *number)
{
	if (!g_ascii_isxdigit(**text))
		return false;
	*number = g_ascii_strtoull(*text, text, 16);
	if (**text != ' ' && **text != '\t')
		return false;
	*text += strspn(*text, " \t");
	return true;
}

/* Returns how many of the bytes were whole lines. */
static size_t add_lines(struct jit_table *table, char *text, size_t size, uint64_t since_ns)
{
	char *line = text;

	for (char *end; (end = memchr(line, '\n', text + size - line)); line = end + 1) {
		uint64_t start, length;

		*end = '\0';
		if (take_number(&line, &start) && take_number(&line, &length))
			jit_table__add(table, (struct address_range){start, start + length}, g_strchomp(line), GROUP,
				       since_ns);
	}
	return line - text;
}

/* Returns NULL if the file has become shorter. */
static GBytes *read_tail(const struct perf_map *map, int fd)
{
	char tail[TAIL_BYTES];
	size_t size = MIN(map->read_bytes, sizeof(tail));

	return files__read(fd, tail, size, map->read_bytes - size) ? g_bytes_new(tail, size) : NULL;
}

bool perf_map__read(struct perf_map *map, int fd)
{
	g_autoptr(GBytes) tail = map->tail ? read_tail(map, fd) : NULL;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), since_ns, before = map->read_bytes;
	struct stat status;

	if (files__stat(fd, &status) || status.st_size > MAX_MAP_BYTES ||
	    (map->tail && !(tail && g_bytes_equal(tail, map->tail))))
		return false;
	since_ns = MIN((uint64_t)MAX(written_ns(&status), 0) + CLOCK_SLACK_NS, now_ns);
	for (size_t taken = 1; taken && map->read_bytes < (uint64_t)status.st_size; map->read_bytes += taken) {
		size_t size = MIN(status.st_size - map->read_bytes, CHUNK_BYTES);
		g_autofree char *chunk = g_malloc(size);

		taken = files__read(fd, chunk, size, map->read_bytes) ? add_lines(map->table, chunk, size, since_ns)
								      : 0;
	}
	if (map->read_bytes != before) {
		g_clear_pointer(&map->tail, g_bytes_unref);
		map->tail = read_tail(map, fd);
	}
	return true;
}

/* Another user could make either kind of link to a file of the process's user. */
static int locate_unless_linked(struct helper_call *call)
{
	auto_close int directory = files__locate_in(call->fds[0], DIRECTORY);
	auto_close int fd = directory < 0 ? -1 : openat(directory, call->request, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return -1;
	return S_ISREG(status.st_mode) && status.st_nlink == 1 ? g_steal_fd(&fd) : set_errno(ELOOP);
}

/* In a mount namespace a user can put any file at that path, so one of root's counts only if all may read it. */
static bool is_written_for(const struct stat *status, const struct origin *process)
{
	return (status->st_uid == process->user || (status->st_uid == 0 && status->st_mode & S_IROTH)) &&
	       written_ns(status) + (int64_t)CLOCK_SLACK_NS >= process->began_ns;
}

/* Opens a process's map within `root`, or returns -1. */
static int open_map(int root, const struct origin *process, struct stat *status)
{
	g_autofree char *name = g_strdup_printf("perf-%d.map", process->own_pid);
	struct helper_call call = {.on = files__path_dependency(root, DIRECTORY),
				   .fds = {root},
				   .fd_count = 1,
				   .request = name,
				   .returns_fd = true};
	auto_close int located = helpers__run(locate_unless_linked, &call);

	if (located < 0 || files__stat(located, status) || !is_written_for(status, process))
		return -1;
	return files__open(g_steal_fd(&located));
}

/*
 * A fork has its parent's code, but not its map. Lines have no times, so the parent's map is of use only if nothing was
 * added to it after the fork. The oldest ancestor's lines come first, so that later ones replace them.
 */
static void inherit(struct jit_table *table, int root, const struct origin *process)
{
	struct origin line[MAX_ANCESTORS + 1] = {*process};
	unsigned count = 0;

	while (count < MAX_ANCESTORS && origin__of_forker(&line[count], &line[count + 1]))
		count++;
	for (; count; count--) {
		struct perf_map inherited = {.table = table};
		struct stat status;
		auto_close int fd = open_map(root, &line[count], &status);

		if (fd >= 0 && written_ns(&status) <= line[count - 1].began_ns + (int64_t)CLOCK_SLACK_NS)
			perf_map__read(&inherited, fd);
		rewind_map(&inherited);
	}
}

/* The file is looked for each time, since it may have been made or replaced meanwhile. */
static void reopen(struct perf_map *map, const struct origin *process)
{
	auto_close int root = files__locate_in_proc(process->thread, "root");
	auto_close int fd = -1;
	struct stat status;

	if (root < 0)
		return;
	if (!map->has_inherited)
		inherit(map->table, root, process);
	map->has_inherited = true;
	fd = open_map(root, process, &status);
	if (fd >= 0 && descriptors__may_hold(fd)) {
		close_if_open(&map->fd);
		map->fd = g_steal_fd(&fd);
	}
}

/* Nothing tells since when the lines have been out of date, so they name no further sample. */
static void forget_lines(struct perf_map *map)
{
	g_autoptr(GHashTable) groups = g_hash_table_new(NULL, NULL);

	g_hash_table_add(groups, GSIZE_TO_POINTER(GROUP));
	jit_table__unregister(map->table, groups, 1);
	rewind_map(map);
}

void perf_map__update(struct perf_map *map, const struct origin *process)
{
	if (process)
		reopen(map, process);
	if (map->fd >= 0 && !perf_map__read(map, map->fd)) {
		forget_lines(map);
		perf_map__read(map, map->fd);
	}
}
