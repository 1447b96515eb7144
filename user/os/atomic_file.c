/* SPDX-License-Identifier: MIT */
#include "os/atomic_file.h"

#include <glib.h>

#include "os/disk.h"
#include "util/descriptor.h"

bool atomic_file__open(struct atomic_file *file, int directory, const char *temporary, mode_t mode)
{
	int fd;

	*file = (struct atomic_file){.directory = directory};
	if (temporary) {
		g_strlcpy(file->temporary, temporary, sizeof(file->temporary));
		unlinkat(directory, temporary, 0);
	} else {
		snprintf(file->temporary, sizeof(file->temporary), ".krait-%08x%08x", g_random_int(), g_random_int());
	}
	fd = disk__create_file(directory, file->temporary, mode);
	if (fd >= 0 && !(file->stream = fdopen(fd, "w"))) {
		close_if_open(&fd);
		atomic_file__discard(file);
	}
	return file->stream;
}

static bool rename_to(const struct atomic_file *file, const char *name, enum atomic_commit how)
{
	int directory = file->directory;

	if (how == ATOMIC_REPLACE)
		return renameat(directory, file->temporary, directory, name) == 0;
	/* Both ways are needed: NFS cannot rename without replacing, and FAT has no hard links. */
	return renameat2(directory, file->temporary, directory, name, RENAME_NOREPLACE) == 0 ||
	       (errno == EINVAL && linkat(directory, file->temporary, directory, name, 0) == 0);
}

bool atomic_file__commit(struct atomic_file *file, const char *name, enum atomic_commit how)
{
	bool is_committed = disk__close_stream(g_steal_pointer(&file->stream)) && rename_to(file, name, how);

	atomic_file__discard(file);
	if (is_committed)
		disk__sync_directory(file->directory);
	return is_committed;
}

void atomic_file__discard(struct atomic_file *file)
{
	int cause = errno;

	g_clear_pointer(&file->stream, fclose);
	unlinkat(file->directory, file->temporary, 0);
	errno = cause;
}
