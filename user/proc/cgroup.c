/* SPDX-License-Identifier: MIT */
#include "proc/cgroup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>

#include "util/descriptor.h"
#include "util/error.h"

int cgroup__open_directory(const char *path, GError **error)
{
	static const char *const prefixes[] = {"", "/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
	const char *cause = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		g_autofree char *full = g_build_filename(prefixes[i], path, NULL);
		auto_close int fd = open(full, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		struct statfs status;

		if (fd >= 0 && fstatfs(fd, &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC)
			return g_steal_fd(&fd);
		cause = cause ?: fd < 0 ? g_strerror(errno) : "it is not a v2 cgroup";
	}
	error__set(error, "give a directory of the cgroup2 file system, or the path after \"0::\" in /proc/PID/cgroup",
		   "cannot use the cgroup %s: %s", path, cause);
	return -1;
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
