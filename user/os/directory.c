/* SPDX-License-Identifier: MIT */
#include "os/directory.h"

#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "os/invoker.h"
#include "util/descriptor.h"

/* The kernel has the same limit on the links in one path. */
#define MAX_LINKS 40

struct walk {
	int directory; /* where the walk has got to */
	GString *rest; /* of the path */
	unsigned links;
};

static bool enter(struct walk *walk, int from, const char *name)
{
	int directory = openat(from, name, O_PATH | O_DIRECTORY | O_CLOEXEC);

	close_if_open(&walk->directory);
	walk->directory = directory;
	return directory >= 0;
}

/* Resolves one component of the path. Sets errno on failure. */
static bool step(struct walk *walk, const char *name)
{
	auto_close int found = openat(walk->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	char target[PATH_MAX + 1];
	struct statfs system;
	struct stat status;
	ssize_t size;

	if (found < 0 || fstat(found, &status))
		return false;
	if (!S_ISLNK(status.st_mode))
		return enter(walk, found, ".");
	/* Only the kernel can follow links such as /proc/PID/root, and no user can create a link in /proc. */
	if (fstatfs(found, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
		return enter(walk, walk->directory, name);
	errno = !invoker__trusts(status.st_uid) ? DIRECTORY_HAS_FOREIGN_LINK : ++walk->links > MAX_LINKS ? ELOOP : 0;
	if (errno || (size = readlinkat(found, "", target, PATH_MAX)) < 0)
		return false;
	target[size] = '/';
	g_string_prepend_len(walk->rest, target, size + 1);
	return target[0] != '/' || enter(walk, AT_FDCWD, "/");
}

int directory__open(const char *path)
{
	g_autoptr(GString) rest = g_string_new(path);
	struct walk walk = {.directory = -1, .rest = rest};

	enter(&walk, AT_FDCWD, *path == '/' ? "/" : ".");
	while (walk.directory >= 0 && rest->len) {
		size_t length = strcspn(rest->str, "/");
		g_autofree char *name = g_strndup(rest->str, length);

		g_string_erase(rest, 0, (gssize)MIN(length + 1, rest->len));
		if (length && !step(&walk, name))
			close_if_open(&walk.directory);
	}
	return walk.directory;
}

int directory__open_parent(const char *path, char **name)
{
	g_autofree char *plain = g_strdup(path), *parent = NULL;

	for (size_t size = strlen(plain); size > 1 && plain[size - 1] == '/'; size--)
		plain[size - 1] = '\0';
	parent = g_path_get_dirname(plain);
	*name = g_path_get_basename(plain);
	return directory__open(parent);
}

bool directory__is_planted(int directory, const struct stat *entry)
{
	struct stat status;

	return !invoker__trusts(entry->st_uid) &&
	       (fstat(directory, &status) || (status.st_mode & S_IWOTH && status.st_uid != entry->st_uid));
}

const char *directory__strerror(int error)
{
	switch (error) {
	case DIRECTORY_HAS_FOREIGN_LINK:
		return "the path has a symbolic link that belongs to another user";
	case DIRECTORY_HAS_PLANTED_FILE:
		return "another user has put a FIFO or a device there, in a directory that is open to all";
	default:
		return g_strerror(error);
	}
}
