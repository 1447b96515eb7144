/* SPDX-License-Identifier: MIT */
#include "proc/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "bounds.h"
#include "proc/file_access.h"
#include "proc/procfs.h"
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

static int list_code_mappings(struct helper_call *call)
{
	FILE *maps = fopen(call->request, "re");
	GString *mappings;
	char *line = NULL;
	size_t capacity = 0;

	if (!maps)
		return -errno;
	mappings = g_string_new("");
	while (getline(&line, &capacity, maps) > 0) {
		struct code_mapping mapping;

		if (parse_code_mapping(line, &mapping))
			g_string_append_len(mappings, (const char *)&mapping, sizeof(mapping));
	}
	free(line);
	fclose(maps);
	call->reply_size = mappings->len;
	call->reply = g_string_free(mappings, FALSE);
	return 0;
}

static int read_mappings(pid_t pid, GArray *mappings, bool only_files)
{
	struct helper_call call = {0};
	int result = procfs__run(list_code_mappings, pid, "maps", &call);
	g_autofree struct code_mapping *listed = call.reply;

	for (size_t i = 0; i < call.reply_size / sizeof(*listed); i++) {
		if (!only_files || !listed[i].is_anonymous)
			g_array_append_val(mappings, listed[i]);
	}
	return result;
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

static int locate_in_helper(struct helper_call *call)
{
	return locate(call->request);
}

static int locate_in_proc(pid_t pid, const char *name)
{
	return procfs__run(locate_in_helper, pid, name, &(struct helper_call){.returns_fd = true});
}

static int follow_in_root(struct helper_call *call)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
	int fd = (int)syscall(SYS_openat2, call->fds[0], call->request, &how, sizeof(how));

	return fd < 0 ? -errno : fd;
}

int files__locate_in_root(int root, const char *path)
{
	struct helper_call call = {.on = file_access__path_dependency(root, path),
				   .request = path,
				   .request_size = strlen(path) + 1,
				   .fds = {root},
				   .fd_count = 1,
				   .returns_fd = true};

	return helpers__run(follow_in_root, &call);
}

static bool is_regular(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

char *files__identity(int fd)
{
	struct stat status;

	if (file_access__stat(fd, &status))
		return NULL;
	return g_strdup_printf("%lx %lx %lx %lx.%lx", status.st_dev, status.st_ino, status.st_size,
			       status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

char *files__inode(int fd)
{
	struct stat status;

	return file_access__stat(fd, &status) ? NULL : g_strdup_printf("%lx %lx", status.st_dev, status.st_ino);
}

int files__open_root(pid_t pid)
{
	return locate_in_proc(pid, "root");
}

/* Following a link in map_files takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. Reading it does not. */
static int locate_by_name(pid_t pid, const char *link)
{
	g_autofree char *executable = procfs__read_raw_link(pid, "exe");
	g_autofree char *path = procfs__read_raw_link(pid, link);
	auto_close int root = files__open_root(pid);
	int fd;

	if (!path)
		return -EPERM;
	if (g_strcmp0(path, executable) == 0)
		return locate_in_proc(pid, "exe");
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
	return file_access__open(locate(path));
}

static char *link_of_mapping(uint64_t start, uint64_t end)
{
	return g_strdup_printf("map_files/%" PRIx64 "-%" PRIx64, start, end);
}

char *files__mapped_path(pid_t pid, uint64_t start, uint64_t end)
{
	g_autofree char *link = link_of_mapping(start, end);
	g_autofree char *root = procfs__read_link(pid, "root");
	g_autofree char *path = procfs__read_link(pid, link);
	/* Both links are from the top of the mount namespace, which after a chroot is not the process's root. */
	bool is_below = path && root && g_str_has_prefix(path, root) && path[strlen(root)] == '/';

	return g_strdup(is_below ? path + strlen(root) : path);
}

/* Opening is as a rule a job of its own, so that a hang is put down to the file system. A disk is not worth that. */
static int locate_or_open(struct helper_call *call)
{
	int located = locate(call->request);

	return located >= 0 && major(file_access__dependency(located).id) ? file_access__open(located) : located;
}

int files__open_mapped(pid_t pid, uint64_t start, uint64_t end)
{
	g_autofree char *link = link_of_mapping(start, end);
	int fd = procfs__run(locate_or_open, pid, link, &(struct helper_call){.returns_fd = true});

	if (fd == -EPERM)
		fd = locate_by_name(pid, link);
	return file_access__is_remote(fd) ? file_access__open(fd) : fd;
}
