/* SPDX-License-Identifier: MIT */
/*
 * For LD_PRELOAD. In the working folder, a link "clock-step" whose target is a number of seconds shifts the wall
 * clock, and fsync() of a file hangs while there is a file "disk-hangs".
 */
#include <stdlib.h>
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

int fsync(int fd)
{
	struct stat status;

	while (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && access("disk-hangs", F_OK) == 0)
		usleep(5000);
	return (int)syscall(SYS_fsync, fd);
}
