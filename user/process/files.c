/* SPDX-License-Identifier: MIT */
#include "process/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "bounds.h"
#include "process/procfs.h"
#include "util/descriptor.h"

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". */
static bool parse_code_mapping(char *line, struct code_mapping *mapping)
{
	char *rest;

	mapping->start = strtoull(line, &rest, 16);
	if (*rest != '-')
		return false;
	mapping->end = strtoull(rest + 1, &rest, 16);
	if (strlen(rest) < strlen(" rwxp ") || rest[strlen(" rw")] != 'x')
		return false;
	mapping->is_anonymous = rest[strlen(" rwx")] != 'p';
	mapping->file_offset = strtoull(rest + strlen(" rwxp "), &rest, 16);
	rest += strspn(rest, " ");
	mapping->inode = strtoull(rest + strcspn(rest, " "), &rest, 10);
	mapping->is_anonymous |= !strchr(rest, '/');
	return true;
}

static int read_mappings(pid_t pid, GArray *mappings, bool only_files)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
	FILE *maps = fopen(path, "re");
	char *line = NULL;
	size_t capacity = 0;

	if (!maps)
		return -errno;
	while (getline(&line, &capacity, maps) > 0) {
		struct code_mapping mapping;

		if (parse_code_mapping(line, &mapping) && !(only_files && mapping.is_anonymous))
			g_array_append_val(mappings, mapping);
	}
	free(line);
	fclose(maps);
	return 0;
}

int files__code_mappings(pid_t pid, GArray *mappings)
{
	unsigned first = mappings->len;
	int result = read_mappings(pid, mappings, true);

	if (mappings->len - first > MAX_LISTED_MAPPINGS)
		g_array_remove_range(mappings, first + 1, mappings->len - first - MAX_LISTED_MAPPINGS);
	return result;
}

int files__all_code_mappings(pid_t pid, GArray *mappings)
{
	return read_mappings(pid, mappings, false);
}

static int locate(const char *path)
{
	int fd = open(path, O_PATH | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int files__locate_in_root(int root, const char *path)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
	int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	return fd < 0 ? -errno : fd;
}

static bool is_regular(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

char *files__identity(int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return NULL;
	return g_strdup_printf("%lx %lx %lx %lx.%lx", status.st_dev, status.st_ino, status.st_size,
			       status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

char *files__inode(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? NULL : g_strdup_printf("%lx %lx", status.st_dev, status.st_ino);
}

int files__open_root(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/root", pid);

	return locate(path);
}

/* Following a link in map_files takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. Reading it does not. */
static int locate_by_name(pid_t pid, const char *link)
{
	g_autofree char *executable_link = g_strdup_printf("/proc/%d/exe", pid);
	g_autofree char *executable = g_file_read_link(executable_link, NULL);
	g_autofree char *path = g_file_read_link(link, NULL);
	auto_close int root = files__open_root(pid);
	int fd;

	if (!path)
		return -EPERM;
	if (g_strcmp0(path, executable) == 0)
		return locate(executable_link);
	fd = root < 0 ? root : files__locate_in_root(root, path);
	return fd == -ENOENT ? -EPERM : fd;
}

int files__open_located(int located)
{
	g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", located);
	auto_close int owned = located;
	int fd;

	if (owned < 0)
		return owned;
	/* Merely opening a device can have effects, so the type is checked first. */
	if (!is_regular(owned))
		return -ENODEV;
	fd = open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int files__open_regular(const char *path)
{
	return files__open_located(locate(path));
}

static char *link_of_mapping(pid_t pid, uint64_t start, uint64_t end)
{
	return g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
}

char *files__mapped_path(pid_t pid, uint64_t start, uint64_t end)
{
	g_autofree char *link = link_of_mapping(pid, start, end);
	g_autofree char *root_link = g_strdup_printf("/proc/%d/root", pid);
	g_autofree char *root = g_file_read_link(root_link, NULL);
	g_autofree char *path = procfs__read_link(link);
	/* Both links are from the top of the mount namespace, which after a chroot is not the process's root. */
	bool is_below = path && root && g_str_has_prefix(path, root) && path[strlen(root)] == '/';

	return g_strdup(is_below ? path + strlen(root) : path);
}

int files__open_mapped(pid_t pid, uint64_t start, uint64_t end)
{
	g_autofree char *link = link_of_mapping(pid, start, end);
	int located = locate(link);

	return files__open_located(located == -EPERM ? locate_by_name(pid, link) : located);
}
