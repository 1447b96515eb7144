/* SPDX-License-Identifier: MIT */
#include "proc/user_file.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "os/invoker.h"
#include "proc/files.h"
#include "proc/procfs.h"
#include "util/clock.h"
#include "util/descriptor.h"

/* A job with a limit on its CPU time never runs in krait itself, whose threads must all keep their ids. */
#define JOB_CPU_NS (900 * NS_PER_MS)

#define READING_CAPABILITIES (UINT64_C(1) << CAP_DAC_OVERRIDE | UINT64_C(1) << CAP_DAC_READ_SEARCH)

struct request {
	struct file_user user;
	size_t max_bytes;
	char path[PATH_MAX];
};

struct reply {
	uint64_t modified_ns;
	char real_path[PATH_MAX];
	char content[];
};

/* The last of the four ids in such a field is the one for file systems. */
static bool file_system_id(pid_t thread, const char *field, unsigned *id)
{
	g_autofree char *ids = procfs__status_text(thread, field);
	const char *last = ids ? strrchr(ids, '\t') : NULL;

	*id = last ? strtoul(last, NULL, 10) : 0;
	return last;
}

/* Any user can have every capability within a user namespace, where they mean nothing for the host's files. */
static bool reads_all(pid_t thread)
{
	g_autofree char *capabilities = procfs__status_text(thread, "CapEff");
	g_autofree char *theirs = procfs__read_raw_link(thread, "ns/user");
	g_autofree char *ours = g_file_read_link("/proc/self/ns/user", NULL);

	return capabilities && strtoull(capabilities, NULL, 16) & READING_CAPABILITIES && g_strcmp0(theirs, ours) == 0;
}

bool file_user__of_thread(pid_t thread, struct file_user *user)
{
	g_autofree char *groups = procfs__status_text(thread, "Groups");

	memset(user, 0, sizeof(*user));
	if (!groups || !file_system_id(thread, "Uid", &user->uid) || !file_system_id(thread, "Gid", &user->gid))
		return false;
	for (char *next = g_strchomp(groups); g_ascii_isdigit(next[strspn(next, " ")]);) {
		if (user->group_count == MAX_GROUPS)
			return false;
		user->groups[user->group_count++] = strtoul(next, &next, 10);
	}
	user->reads_all = reads_all(thread);
	return true;
}

bool file_user__of_invoker(struct file_user *user)
{
	struct invoker invoker;
	const struct passwd *entry;

	if (!invoker__find(&invoker)) {
		*user = (struct file_user){.uid = getuid(), .gid = getgid(), .reads_all = getuid() == 0};
		user->group_count = getgroups(MAX_GROUPS, user->groups);
		return user->group_count >= 0;
	}
	entry = getpwuid(invoker.uid);
	*user = (struct file_user){.uid = invoker.uid, .gid = invoker.gid, .group_count = entry ? MAX_GROUPS : 0};
	return !entry || getgrouplist(entry->pw_name, invoker.gid, user->groups, &user->group_count) >= 0;
}

static int read_file(void *context)
{
	struct helper_call *call = context;
	const struct request *request = call->request;
	auto_close int located = files__locate_in(call->fds[0], request->path);
	auto_close int fd = -1;
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", located);
	struct reply *reply;
	struct stat status;
	ssize_t size;

	if (located < 0 || fstat(located, &status))
		return -1;
	/* The files of procfs have the size 0, and there "self" would be the helper. */
	if (status.st_size == 0)
		return set_errno(ENODEV);
	fd = files__reopen(located);
	if (fd < 0)
		return -1;
	if ((uint64_t)status.st_size > request->max_bytes)
		return set_errno(EFBIG);
	call->reply_size = sizeof(*reply) + status.st_size;
	call->reply = reply = g_malloc0(call->reply_size);
	size = pread(fd, reply->content, status.st_size, 0);
	/* The time is taken after the content, so that a write in between shows. */
	if (size < 0 || fstat(fd, &status) || readlink(link, reply->real_path, sizeof(reply->real_path) - 1) < 0)
		return -1;
	reply->modified_ns = (uint64_t)MAX(status.st_mtim.tv_sec, 0) * NS_PER_SECOND + status.st_mtim.tv_nsec;
	return (int)size;
}

static int read_as_user(struct helper_call *call)
{
	return privileges__run_as(&((const struct request *)call->request)->user, read_file, call);
}

bool user_file__read(struct user_file *file, int root, const char *path, const struct file_user *user, size_t max_bytes)
{
	struct request request = {.user = *user, .max_bytes = max_bytes};
	struct helper_call call = {.on = files__path_dependency(root, path),
				   .fds = {root},
				   .fd_count = 1,
				   .request = &request,
				   .request_size = sizeof(request),
				   .cpu_ns = JOB_CPU_NS};
	bool fits = g_strlcpy(request.path, path, sizeof(request.path)) < sizeof(request.path);
	int size = fits ? helpers__run(read_as_user, &call) : set_errno(ENAMETOOLONG);
	g_autofree struct reply *reply = call.reply;

	if (size >= 0)
		*file = (struct user_file){g_bytes_new(reply->content, size), g_strdup(reply->real_path),
					   reply->modified_ns};
	return size >= 0;
}

void user_file__clear(struct user_file *file)
{
	g_clear_pointer(&file->content, g_bytes_unref);
	g_clear_pointer(&file->real_path, g_free);
}
