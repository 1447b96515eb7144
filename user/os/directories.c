/* SPDX-License-Identifier: MIT */
#include "os/directories.h"

#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "os/invoker.h"
#include "util/descriptor.h"

/* As in the kernel. */
#define MAX_LINKS 40

struct walk {
	int directory;
	GString *rest;
	unsigned links;
};

bool directories__is_trusted(uid_t owner)
{
	struct invoker invoker;

	return owner == 0 || owner == geteuid() || (invoker__find(&invoker) && owner == invoker.uid);
}

/* Nobody can plant those, and the text of /proc/PID/root does not say where it leads. */
static bool is_in_proc(int fd)
{
	struct statfs status;

	return fstatfs(fd, &status) == 0 && status.f_type == PROC_SUPER_MAGIC;
}

static int enter(struct walk *walk, int from, const char *name)
{
	int directory = openat(from, name, O_PATH | O_DIRECTORY | O_CLOEXEC);

	close_if_open(&walk->directory);
	walk->directory = directory;
	return directory < 0 ? -errno : 0;
}

static int prepend_target(struct walk *walk, int link)
{
	char target[PATH_MAX + 1];
	ssize_t size = readlinkat(link, "", target, PATH_MAX);

	if (size < 0)
		return -errno;
	if (++walk->links > MAX_LINKS)
		return -ELOOP;
	target[size] = '/';
	g_string_prepend_len(walk->rest, target, size + 1);
	return target[0] == '/' ? enter(walk, AT_FDCWD, "/") : 0;
}

static int step(struct walk *walk, const char *name)
{
	auto_close int found = openat(walk->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (found < 0 || fstat(found, &status))
		return -errno;
	if (!S_ISLNK(status.st_mode))
		return enter(walk, found, ".");
	if (is_in_proc(found))
		return enter(walk, walk->directory, name);
	return directories__is_trusted(status.st_uid) ? prepend_target(walk, found) : -DIRECTORY_HAS_FOREIGN_LINK;
}

int directories__open(const char *path)
{
	g_autoptr(GString) rest = g_string_new(path);
	struct walk walk = {.directory = -1, .rest = rest};
	int result = enter(&walk, AT_FDCWD, *path == '/' ? "/" : ".");

	while (!result && rest->len) {
		size_t length = strcspn(rest->str, "/");
		g_autofree char *name = g_strndup(rest->str, length);

		g_string_erase(rest, 0, (gssize)MIN(length + 1, rest->len));
		result = length ? step(&walk, name) : 0;
	}
	if (result)
		close_if_open(&walk.directory);
	return result ? result : walk.directory;
}

int directories__open_parent(const char *path, char **name)
{
	g_autofree char *plain = g_strdup(path), *parent = NULL;

	for (size_t size = strlen(plain); size > 1 && plain[size - 1] == '/'; size--)
		plain[size - 1] = '\0';
	parent = g_path_get_dirname(plain);
	*name = g_path_get_basename(plain);
	return directories__open(parent);
}

bool directories__is_planted(int directory, const struct stat *entry)
{
	struct stat status;

	return !directories__is_trusted(entry->st_uid) &&
	       (fstat(directory, &status) || (status.st_mode & S_IWOTH && status.st_uid != entry->st_uid));
}

const char *directories__error(int error)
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
