/* SPDX-License-Identifier: MIT */
#include "agent/directory_lock.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/file.h>

#include "os/directory.h"
#include "os/disk.h"
#include "util/descriptor.h"

static int open_directory(const char *path)
{
	g_autofree char *name = NULL;
	auto_close int found = directory__open(path), parent = -1;

	if (found >= 0 || errno != ENOENT)
		return found < 0 ? -1 : openat(found, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	parent = directory__open_parent(path, &name);
	return parent < 0 ? -1 : disk__open_or_create_directory(parent, name, 0750);
}

/* Whoever can write to the directory could plant a link to another file, which the UUID must not be written into. */
static int open_file(int directory)
{
	int fd = disk__create_file(directory, LOCK_FILE, 0640);
	struct stat status;

	if (fd >= 0 || errno != EEXIST)
		return fd;
	fd = disk__open_regular(directory, LOCK_FILE, O_RDWR, &status);
	if (fd < 0 ? errno != DISK_NOT_REGULAR : status.st_size || status.st_nlink == 1)
		return fd;
	close_if_open(&fd);
	return set_errno(EBADMSG);
}

/* An empty file is new, or was left by an agent that was killed before it wrote any window. */
static bool read_or_write_id(struct directory_lock *lock)
{
	char found[UUID_BYTES + 1] = "";
	ssize_t size = pread(lock->file, found, UUID_BYTES, 0);

	if (size <= 0)
		return !size && dprintf(lock->file, "%s\n", lock->id) >= 0 && !fsync(lock->file);
	memcpy(lock->id, found, sizeof(found));
	errno = EBADMSG;
	return g_uuid_string_is_valid(found);
}

bool directory_lock__take(struct directory_lock *lock)
{
	directory_lock__release(lock);
	lock->directory = open_directory(lock->path);
	if (lock->directory >= 0 && !faccessat(lock->directory, ".", W_OK | X_OK, AT_EACCESS))
		lock->file = open_file(lock->directory);
	if (lock->file < 0 || flock(lock->file, LOCK_EX | LOCK_NB) || !read_or_write_id(lock))
		directory_lock__release(lock);
	return lock->file >= 0;
}

void directory_lock__release(struct directory_lock *lock)
{
	close_if_open(&lock->file);
	close_if_open(&lock->directory);
}

bool directory_lock__is_held(const struct directory_lock *lock)
{
	g_autofree char *path = g_build_filename(lock->path, LOCK_FILE, NULL);
	struct stat held, named;

	return !fstat(lock->file, &held) && !lstat(path, &named) && held.st_dev == named.st_dev &&
	       held.st_ino == named.st_ino;
}
