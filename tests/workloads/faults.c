/* SPDX-License-Identifier: MIT */
/*
 * For LD_PRELOAD. In the working directory, a link "clock-step" whose target is a number of seconds shifts the wall
 * clock. fsync() of a file and renameat() hang while there is a file "disk-hangs". Looking at a window of the store or
 * the queue fails while there is a file "disk-fails", and reading one fails after its first bytes while there is a file
 * "reads-fail".
 */
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = (int)syscall(SYS_clock_gettime, clock, now);
	char seconds[32] = "";

	if (!result && clock == CLOCK_REALTIME && readlink("clock-step", seconds, sizeof(seconds) - 1) > 0)
		now->tv_sec += strtol(seconds, NULL, 10);
	return result;
}

static void hang(void)
{
	while (access("disk-hangs", F_OK) == 0)
		usleep(5000);
}

int fsync(int fd)
{
	struct stat status;

	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		hang();
	return (int)syscall(SYS_fsync, fd);
}

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
	hang();
	return (int)syscall(SYS_renameat, oldfd, old, newfd, new);
}

static bool is_window(const char *path)
{
	return strstr(path, ".pb.gz") || strstr(path, ".v1");
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
	char link[32], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (access("reads-fail", F_OK) == 0 && readlink(link, path, sizeof(path) - 1) > 0 && is_window(path)) {
		if (lseek(fd, 0, SEEK_CUR) > 0) {
			errno = EIO;
			return -1;
		}
		nbytes = nbytes < 20 ? nbytes : 20;
	}
	return syscall(SYS_read, fd, buf, nbytes);
}

int fstatat(int fd, const char *file, struct stat *buf, int flag)
{
	if (is_window(file) && access("disk-fails", F_OK) == 0) {
		errno = EIO;
		return -1;
	}
	return (int)syscall(SYS_newfstatat, fd, file, buf, flag);
}
