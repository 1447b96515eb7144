/* SPDX-License-Identifier: MIT */
#include "proc/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

static int open_under(const char *mount, const char *path)
{
	g_autofree char *full = g_build_filename(mount, path, NULL);
	int fd = open(full, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs status;

	if (fd < 0)
		return -errno;
	if (fstatfs(fd, &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC)
		return fd;
	close(fd);
	return -EMEDIUMTYPE;
}

int cgroup__open(const char *path)
{
	static const char *const mounts[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
	int as_given = open_under("", path);

	for (size_t i = 0; as_given < 0 && i < G_N_ELEMENTS(mounts); i++) {
		int fd = open_under(mounts[i], path);

		if (fd >= 0)
			return fd;
	}
	return as_given;
}

static void add_members(const char *directory, GArray *pids)
{
	g_autofree char *path = g_build_filename(directory, "cgroup.procs", NULL);
	g_autofree char *members = NULL;
	char *end;

	g_file_get_contents(path, &members, NULL, NULL);
	for (char *next = members; next; next = end == next ? NULL : end) {
		/* A process outside the pid namespace is listed as 0. */
		pid_t pid = (pid_t)strtol(next, &end, 10);

		if (pid > 0)
			g_array_append_val(pids, pid);
	}
}

GArray *cgroup__pids(int cgroup)
{
	g_autoptr(GPtrArray) directories = g_ptr_array_new_with_free_func(g_free);
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));

	g_ptr_array_add(directories, g_strdup_printf("/proc/self/fd/%d", cgroup));
	for (unsigned i = 0; i < directories->len; i++) {
		g_autoptr(GDir) entries = g_dir_open(directories->pdata[i], 0, NULL);
		const char *name;

		if (entries)
			add_members(directories->pdata[i], pids);
		while (entries && (name = g_dir_read_name(entries)))
			g_ptr_array_add(directories, g_build_filename(directories->pdata[i], name, NULL));
	}
	return pids;
}

bool cgroup__was_removed(int cgroup)
{
	return faccessat(cgroup, "cgroup.procs", F_OK, 0) && errno == ENOENT;
}
