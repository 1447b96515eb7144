/* SPDX-License-Identifier: MIT */
#include "proc/procfs.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "proc/helpers.h"
#include "util/text.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
#define STAT_AFTER_NAME 3
#define STAT_ENVIRONMENT_END 51

#define DELETED_SUFFIX " (deleted)"

bool procfs__is_ours(void)
{
	g_autofree char *status = NULL;
	g_autofree char *only_ours = g_strdup_printf("\nNSpid:\t%d\n", getpid());

	return g_file_get_contents("/proc/self/status", &status, NULL, NULL) &&
	       (strstr(status, only_ours) || !strstr(status, "\nNSpid:"));
}

static int compare_pids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

static GArray *numbered_entries(const char *path)
{
	GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	const char *name;

	while (directory && (name = g_dir_read_name(directory))) {
		pid_t pid = (pid_t)strtol(name, NULL, 10);

		if (pid > 0)
			g_array_append_val(pids, pid);
	}
	g_array_sort(pids, compare_pids);
	return pids;
}

GArray *procfs__pids(void)
{
	return numbered_entries("/proc");
}

int procfs__run(helper_job *job, pid_t pid, const char *name, struct helper_call *call)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	int result;

	call->on = (struct dependency){ON_PROCESS, pid};
	call->request = path;
	call->request_size = strlen(path) + 1;
	result = helpers__run(job, call);
	call->request = NULL;
	return result;
}

static int read_file(struct helper_call *call)
{
	if (!g_file_get_contents(call->request, (char **)&call->reply, &call->reply_size, NULL))
		return -ESRCH;
	call->reply_size++;
	return 0;
}

/* The others take a lock that the process holds while it maps a file, waits for a page of one, or is in execve(). */
static bool never_waits(const char *name)
{
	return g_str_equal(name, "status") || g_str_equal(name, "comm") || g_str_equal(name, "cgroup");
}

char *procfs__read(pid_t pid, const char *name, size_t *size)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	struct helper_call call = {.request = path};

	if (never_waits(name) ? read_file(&call) : procfs__run(read_file, pid, name, &call))
		return NULL;
	if (size)
		*size = call.reply_size - 1;
	return call.reply;
}

static uint64_t stat_field(pid_t pid, int number)
{
	g_autofree char *stat = procfs__read(pid, "stat", NULL);
	/* The command name comes before the fields, in parentheses, and can hold anything. */
	const char *field = stat ? strrchr(stat, ')') : NULL;

	for (int i = STAT_AFTER_NAME; field && i <= number; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

GArray *procfs__family(const pid_t *roots, size_t count)
{
	g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) pids = procfs__pids();
	g_autofree pid_t *parents = g_new(pid_t, pids->len);
	GArray *family = g_array_new(FALSE, FALSE, sizeof(pid_t));
	unsigned before;

	for (size_t i = 0; i < count; i++) {
		if (g_hash_table_add(members, GINT_TO_POINTER(roots[i])))
			g_array_append_val(family, roots[i]);
	}
	for (unsigned i = 0; i < pids->len; i++)
		parents[i] = (pid_t)procfs__status(g_array_index(pids, pid_t, i), "PPid");
	/* More than one round is needed only where pids have wrapped around. */
	do {
		before = family->len;
		for (unsigned i = 0; i < pids->len; i++) {
			pid_t pid = g_array_index(pids, pid_t, i);

			if (g_hash_table_contains(members, GINT_TO_POINTER(parents[i])) &&
			    g_hash_table_add(members, GINT_TO_POINTER(pid)))
				g_array_append_val(family, pid);
		}
	} while (family->len != before);
	return family;
}

long procfs__status(pid_t pid, const char *field)
{
	g_autofree char *status = procfs__read(pid, "status", NULL);
	g_autofree char *label = g_strdup_printf("\n%s:", field);
	const char *line = status ? strstr(status, label) : NULL;

	return line ? strtol(line + strlen(label), NULL, 10) : -ESRCH;
}

pid_t procfs__own_tid(pid_t tid)
{
	g_autofree char *status = procfs__read(tid, "status", NULL);
	char *line = status ? strstr(status, "\nNSpid:\t") : NULL;

	if (!line)
		return -ESRCH;
	*strchrnul(line + 1, '\n') = '\0';
	return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}

pid_t procfs__live_thread(pid_t pid)
{
	g_autofree char *path = NULL;
	g_autoptr(GArray) threads = NULL;

	if (procfs__status(pid, "VmSize") > 0)
		return pid;
	path = g_strdup_printf("/proc/%d/task", pid);
	threads = numbered_entries(path);
	for (unsigned i = 0; i < threads->len; i++) {
		if (g_array_index(threads, pid_t, i) != pid)
			return g_array_index(threads, pid_t, i);
	}
	return pid;
}

bool procfs__has_shadow_stack(pid_t pid)
{
	g_autofree char *status = procfs__read(pid, "status", NULL);

	return status && strstr(status, "\nx86_Thread_features:\tshstk");
}

bool procfs__is_alive(pid_t pid)
{
	return procfs__status(procfs__live_thread(pid), "VmSize") > 0;
}

bool procfs__is_runnable(pid_t pid)
{
	g_autofree char *status = procfs__read(pid, "status", NULL);

	return status && strstr(status, "\nState:\tR");
}

static int read_link(struct helper_call *call)
{
	call->reply = g_file_read_link(call->request, NULL);
	call->reply_size = call->reply ? strlen(call->reply) + 1 : 0;
	return 0;
}

char *procfs__read_raw_link(pid_t pid, const char *name)
{
	struct helper_call call = {0};

	return procfs__run(read_link, pid, name, &call) ? NULL : call.reply;
}

char *procfs__read_link(pid_t pid, const char *name)
{
	char *path = procfs__read_raw_link(pid, name);

	if (path && g_str_has_suffix(path, DELETED_SUFFIX))
		path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
	return path;
}

char *procfs__executable_name(pid_t pid)
{
	g_autofree char *path = procfs__read_link(pid, "exe");
	char *name = path ? g_strdup(text__base_name(path)) : procfs__read(pid, "comm", NULL);

	return !name ? g_strdup("?") : path ? name : g_strchomp(name);
}

struct span_of_memory {
	pid_t pid;
	struct iovec span;
};

static int copy_memory(struct helper_call *call)
{
	const struct span_of_memory *wanted = call->request;
	struct iovec local = {.iov_base = g_malloc(wanted->span.iov_len), .iov_len = wanted->span.iov_len};
	ssize_t size = process_vm_readv(wanted->pid, &local, 1, &wanted->span, 1, 0);

	call->reply = local.iov_base;
	call->reply_size = MAX(size, 0);
	return size < 0 ? -errno : 0;
}

static ssize_t read_memory(pid_t pid, uint64_t address, void *copy, size_t size)
{
	struct span_of_memory wanted = {pid, {.iov_base = (void *)address, .iov_len = size}};
	struct helper_call call = {
		.on = {ON_PROCESS, pid}, .request = &wanted, .request_size = sizeof(wanted), .reads_memory = true};
	int result = helpers__run(copy_memory, &call);

	if (call.reply_size)
		memcpy(copy, call.reply, call.reply_size);
	g_free(call.reply);
	return result ?: (ssize_t)call.reply_size;
}

char *procfs__exec_path(pid_t pid)
{
	char path[PATH_MAX];
	ssize_t size = read_memory(pid, stat_field(pid, STAT_ENVIRONMENT_END), path, sizeof(path));

	return size > 0 ? g_strndup(path, size) : NULL;
}

bool procfs__read_memory(pid_t pid, uint64_t address, void *copy, size_t size)
{
	return read_memory(pid, address, copy, size) == (ssize_t)size;
}
