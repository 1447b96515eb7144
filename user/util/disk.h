/* SPDX-License-Identifier: MIT */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <unistd.h>

#define DISK_BLOCK_BYTES 4096

/* What a file of that size counts for, against a limit. Even an empty one takes a block. */
static inline uint64_t disk__bytes(uint64_t size)
{
	return ((size ? size - 1 : 0) / DISK_BLOCK_BYTES + 1) * DISK_BLOCK_BYTES;
}

/*
 * Makes the directory's entries outlast a power cut, where the file system can. A failure is no error, since the
 * entries are there all the same. `directory` may be an O_PATH descriptor.
 */
static inline void disk__sync_directory(int directory)
{
	int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return;
	fsync(fd);
	close(fd);
}

/* Returns 0 once all is written, or a negative errno. */
static inline int disk__write(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)bytes + done, size - done);

		if (written <= 0)
			return written ? -errno : -EIO;
		done += written;
	}
	return 0;
}
