/* SPDX-License-Identifier: MIT */
#include "proc/file_access.h"

#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "proc/files.h"
#include "proc/helpers.h"
#include "util/descriptor.h"

#define BCACHEFS_MAGIC 0xca451a4e
#define ZFS_MAGIC 0x2fc12fc1

/* Each piece has its own deadline, so a large file on a slow link is not taken for a hang. */
#define PIECE_BYTES (256u << 10)

/* Paths that agree in this many names, as /usr/lib/debug/a and /usr/lib/debug/b do, are taken to hang together. */
#define NAMES_OF_A_MOUNT 3

static const unsigned long local_types[] = {
	EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,    F2FS_SUPER_MAGIC, BCACHEFS_MAGIC,
	ZFS_MAGIC,        SQUASHFS_MAGIC,  EROFS_SUPER_MAGIC_V1, TMPFS_MAGIC,      RAMFS_MAGIC,
};

struct piece {
	uint64_t offset;
	size_t size;
};

static GMutex lock;
static GHashTable *timed_out; /* a set of files__inode() */

/*
 * overlayfs passes the question about extents on to the layer that has the file, and neither FUSE nor NFS can answer
 * it. A file that was copied up still gets its status from the lower layer, which in a user's own mount can be FUSE.
 * But such a file is never root's.
 */
static bool is_in_local_layer(int fd)
{
	struct stat status;

	return ioctl(fd, FS_IOC_FIEMAP, &(struct fiemap){.fm_length = 1}) == 0 && fstat(fd, &status) == 0 &&
	       status.st_uid == 0;
}

static bool is_local(int fd, bool is_directory)
{
	struct statfs system;

	if (fstatfs(fd, &system))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(local_types); i++) {
		if ((unsigned long)system.f_type == local_types[i])
			return true;
	}
	return system.f_type == OVERLAYFS_SUPER_MAGIC && (is_directory || is_in_local_layer(fd));
}

int file_access__reopen(int fd)
{
	int located = dup(fd);

	return files__open_located(located < 0 ? -errno : located);
}

static int open_if_local(struct helper_call *call)
{
	auto_close int fd = file_access__reopen(call->fds[0]);

	return fd < 0 || is_local(fd, false) ? g_steal_fd(&fd) : -EREMOTE;
}

int file_access__open(int located)
{
	auto_close int owned = located;
	struct helper_call call = {.fds = {located}, .fd_count = 1, .returns_fd = true};
	int fd;

	if (located < 0)
		return located;
	call.on = file_access__dependency(located);
	fd = helpers__run(open_if_local, &call);
	return fd == -EREMOTE ? g_steal_fd(&owned) : fd;
}

static int check_directory(struct helper_call *call)
{
	return is_local(call->fds[0], true) ? 0 : -EREMOTE;
}

int file_access__check_directory(int fd)
{
	return helpers__run(check_directory,
			    &(struct helper_call){.on = file_access__dependency(fd), .fds = {fd}, .fd_count = 1});
}

bool file_access__is_remote(int fd)
{
	return fd >= 0 && fcntl(fd, F_GETFL) & O_PATH;
}

static int cached_status(int fd, unsigned fields, struct statx *status)
{
	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, fields, status) ? -errno : 0;
}

int file_access__stat(int fd, struct stat *status)
{
	struct statx cached;
	int result = cached_status(fd, STATX_BASIC_STATS, &cached);

	if (result)
		return result;
	*status = (struct stat){.st_dev = makedev(cached.stx_dev_major, cached.stx_dev_minor),
				.st_ino = cached.stx_ino,
				.st_mode = cached.stx_mode,
				.st_uid = cached.stx_uid,
				.st_gid = cached.stx_gid,
				.st_size = (off_t)cached.stx_size,
				.st_mtim = {cached.stx_mtime.tv_sec, cached.stx_mtime.tv_nsec},
				.st_ctim = {cached.stx_ctime.tv_sec, cached.stx_ctime.tv_nsec}};
	return 0;
}

/* FUSE tells the device even to a user that it keeps out, if nothing else is asked for. */
struct dependency file_access__dependency(int fd)
{
	struct statx cached = {0};

	cached_status(fd, 0, &cached);
	return (struct dependency){ON_DEVICE, makedev(cached.stx_dev_major, cached.stx_dev_minor)};
}

struct dependency file_access__path_dependency(int root, const char *path)
{
	g_autofree char *top = g_canonicalize_filename(path, "/");
	struct statx status = {0};
	char *end = top;

	for (int i = 0; i < NAMES_OF_A_MOUNT && *end; i++)
		end = strchrnul(end + 1, '/');
	*end = '\0';
	cached_status(root, STATX_MNT_ID, &status);
	return (struct dependency){ON_DIRECTORY, status.stx_mnt_id << 32 | g_str_hash(top)};
}

static int read_piece(struct helper_call *call)
{
	const struct piece *piece = call->request;
	auto_close int fd = file_access__reopen(call->fds[0]);

	if (fd < 0)
		return fd;
	call->reply = g_malloc(piece->size);
	if (pread(fd, call->reply, piece->size, (off_t)piece->offset) != (ssize_t)piece->size)
		return -EIO;
	call->reply_size = piece->size;
	return 0;
}

static void note_timeout(int fd)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
	char *inode = files__inode(fd);

	if (!timed_out)
		timed_out = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	if (inode)
		g_hash_table_add(timed_out, inode);
}

bool file_access__take_timeout(int fd)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
	g_autofree char *inode = timed_out && g_hash_table_size(timed_out) ? files__inode(fd) : NULL;

	return inode && g_hash_table_remove(timed_out, inode);
}

static bool read_remote(int fd, uint8_t *copy, size_t size, uint64_t offset)
{
	int result = 0;

	for (size_t done = 0; done < size && !result; done += PIECE_BYTES) {
		struct piece piece = {.offset = offset + done, .size = MIN(size - done, PIECE_BYTES)};
		struct helper_call call = {.on = file_access__dependency(fd),
					   .request = &piece,
					   .request_size = sizeof(piece),
					   .fds = {fd},
					   .fd_count = 1};

		result = helpers__run(read_piece, &call);
		if (!result)
			memcpy(copy + done, call.reply, piece.size);
		g_free(call.reply);
	}
	if (result == -ETIMEDOUT)
		note_timeout(fd);
	return !result;
}

bool file_access__read(int fd, void *copy, size_t size, uint64_t offset)
{
	ssize_t result = pread(fd, copy, size, (off_t)offset);

	/* That is what an O_PATH descriptor gives. */
	return result < 0 && errno == EBADF && fd >= 0 ? read_remote(fd, copy, size, offset) : result == (ssize_t)size;
}
