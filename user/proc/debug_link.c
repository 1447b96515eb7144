/* SPDX-License-Identifier: MIT */
#include "proc/debug_link.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "proc/files.h"
#include "proc/helpers.h"
#include "util/descriptor.h"

/* `right` is S_IROTH or S_IXOTH. The owner of a file counts as allowed, because it could change the mode. */
static bool allows(int fd, const struct stat *reader, mode_t right)
{
	struct stat status;

	if (fstat(fd, &status))
		return false;
	return status.st_uid == reader->st_uid ||
	       status.st_mode & (status.st_gid == reader->st_gid ? right << 3 : right);
}

/* Reading a file that the kernel generates can have side effects. Most such files also have the size 0. */
static bool is_generated(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) || system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
	       system.f_type == DEBUGFS_MAGIC;
}

static char *path_of(int fd)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);

	return g_file_read_link(link, NULL);
}

/*
 * Follows the resolved path of `located` again, one name at a time, and checks the reader's rights at each step. The
 * result is the file that was checked, even if something is renamed meanwhile.
 */
static int locate_as(const struct stat *reader, int root, int located)
{
	g_autofree char *top = path_of(root), *path = path_of(located);
	g_auto(GStrv) names = NULL;
	auto_close int found = -1;

	if (!top || !path || !g_str_has_prefix(path, top))
		return -1;
	names = g_strsplit(path + strlen(top) + (path[strlen(top)] == '/'), "/", -1);
	for (char **name = names; *name; name++) {
		auto_close int directory = g_steal_fd(&found);

		found = openat(name == names ? root : directory, *name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (found < 0 || !allows(found, reader, name[1] ? S_IXOTH : S_IROTH))
			return -1;
	}
	return g_steal_fd(&found);
}

static int locate(struct helper_call *call)
{
	int root = call->fds[0], named_by = call->fds[1];
	auto_close int located = files__locate_in(root, call->request);
	auto_close int checked = -1;
	struct stat owner, status;

	if (located < 0 || files__stat(named_by, &owner))
		return -1;
	checked = owner.st_uid ? locate_as(&owner, root, located) : g_steal_fd(&located);
	if (checked < 0 || fstat(checked, &status))
		return -1;
	/* In a mount namespace any user can put a file at any path, and its symbols would serve all processes. */
	if (status.st_uid != owner.st_uid && status.st_uid != 0)
		return -1;
	return status.st_size && !is_generated(checked) ? g_steal_fd(&checked) : -1;
}

int debug_link__open(int root, const char *path, int named_by)
{
	struct helper_call call = {.on = files__path_dependency(root, path),
				   .fds = {root, named_by},
				   .fd_count = 2,
				   .request = path,
				   .returns_fd = true};

	return root < 0 || hangs__refuse(files__dependency(named_by)) ? -1 : files__open(helpers__run(locate, &call));
}
