/* SPDX-License-Identifier: MIT */
#include "os/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>

#include "os/invoker.h"
#include "util/descriptor.h"

#define BLOCK_BYTES 4096

int disk__open_regular(int directory, const char *name, int access, struct stat *status)
{
	int fd = -1;

	/* Opening a device can have effects, so the type is checked first. It can change, so it is checked again. */
	if (fstatat(directory, name, status, AT_SYMLINK_NOFOLLOW))
		return -1;
	if (S_ISREG(status->st_mode))
		fd = openat(directory, name, access | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd >= 0 && (fstat(fd, status) || !S_ISREG(status->st_mode)))
		close_if_open(&fd);
	if (!S_ISREG(status->st_mode))
		errno = DISK_NOT_REGULAR;
	return fd;
}

static void give_to_invoker(int fd, mode_t mode)
{
	bool favors_group = (mode & S_IRWXG) >> 3 & ~mode;
	struct invoker invoker;

	/* Some file systems have no owners, so a failure is ignored. */
	if (invoker__find(&invoker) && fchown(fd, invoker.uid, favors_group ? (gid_t)-1 : invoker.gid))
		errno = 0;
}

int disk__create_file(int directory, const char *name, mode_t mode)
{
	int fd = openat(directory, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd >= 0)
		give_to_invoker(fd, mode);
	return fd;
}

int disk__open_or_create_directory(int parent, const char *name, mode_t mode)
{
	bool is_new = mkdirat(parent, name, mode) == 0;
	int fd = is_new || errno == EEXIST ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;

	if (fd >= 0 && is_new) {
		give_to_invoker(fd, mode);
		disk__sync_directory(parent);
	}
	return fd;
}

char **disk__list(int directory)
{
	struct dirent **entries = NULL;
	int count = scandirat(directory, ".", &entries, NULL, alphasort);
	char **names = count < 0 ? NULL : g_new0(char *, count + 1);

	for (int i = 0; i < count; i++) {
		names[i] = g_strdup(entries[i]->d_name);
		free(entries[i]);
	}
	free((void *)entries);
	return names;
}

bool disk__close_stream(FILE *stream)
{
	/* Pipes and terminals cannot be synced, and give EINVAL. */
	bool is_written = !fflush(stream) && !ferror(stream) && (!fsync(fileno(stream)) || errno == EINVAL);
	int cause = errno ?: EIO;
	bool is_closed = !fclose(stream);

	if (!is_written)
		errno = cause;
	return is_written && is_closed;
}

void disk__sync_directory(int directory)
{
	auto_close int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0)
		fsync(fd);
}

uint64_t disk__bytes(uint64_t size)
{
	return ((size ? size - 1 : 0) / BLOCK_BYTES + 1) * BLOCK_BYTES;
}
