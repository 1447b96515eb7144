/* SPDX-License-Identifier: MIT */
#include "proc/debug_link.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "proc/file_access.h"
#include "proc/files.h"
#include "proc/helpers.h"
#include "util/descriptor.h"

/* `right` is a bit of the rights of others. The owner of a file can give itself any. */
static bool allows(int fd, const struct stat *reader, mode_t right)
{
	struct stat status;

	if (fstat(fd, &status))
		return false;
	return status.st_uid == reader->st_uid ||
	       status.st_mode & (status.st_gid == reader->st_gid ? right << 3 : right);
}

/* Reading a file that the kernel makes up can have effects, or take away what was read. Most claim to be empty. */
static bool is_stored(int fd)
{
	struct statfs system;
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_size && fstatfs(fd, &system) == 0 &&
	       system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC && system.f_type != DEBUGFS_MAGIC;
}

static char *path_of(int fd)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);

	return g_file_read_link(link, NULL);
}

/* Goes to the file again, along its path without links. It returns what it checked, whatever moves meanwhile. */
static int locate_as(const struct stat *reader, int root, int located)
{
	g_autofree char *top = path_of(root), *path = path_of(located);
	g_auto(GStrv) names = NULL;
	auto_close int found = -1;

	if (!top || !path || !g_str_has_prefix(path, top))
		return -ENOENT;
	names = g_strsplit(path + strlen(top) + (path[strlen(top)] == '/'), "/", -1);
	for (char **name = names; *name; name++) {
		auto_close int directory = g_steal_fd(&found);

		found = openat(name == names ? root : directory, *name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (found < 0)
			return -errno;
		if (!allows(found, reader, name[1] ? S_IXOTH : S_IROTH))
			return -EACCES;
	}
	return found < 0 ? -ENOENT : g_steal_fd(&found);
}

/* In a mount namespace of their own, any user can put a file at any path. What is read there serves every process. */
static bool is_trusted(int fd, uid_t owner)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (status.st_uid == owner || status.st_uid == 0);
}

static int locate(struct helper_call *call)
{
	int root = call->fds[0], named_by = call->fds[1];
	auto_close int located = files__locate_in_root(root, call->request);
	auto_close int checked = -1;
	struct stat owner;

	if (located < 0)
		return located;
	if (file_access__stat(named_by, &owner))
		return -errno;
	checked = owner.st_uid ? locate_as(&owner, root, located) : g_steal_fd(&located);
	if (checked < 0)
		return checked;
	if (!is_trusted(checked, owner.st_uid))
		return -EPERM;
	return is_stored(checked) ? g_steal_fd(&checked) : -ENODEV;
}

int debug_link__open(int root, const char *path, int named_by)
{
	struct helper_call call = {.on = file_access__path_dependency(root, path),
				   .request = path,
				   .request_size = strlen(path) + 1,
				   .fds = {root, named_by},
				   .fd_count = 2,
				   .returns_fd = true};

	if (root < 0)
		return -ENOENT;
	return hangs__refuse(file_access__dependency(named_by)) ? -ETIMEDOUT
								: file_access__open(helpers__run(locate, &call));
}
