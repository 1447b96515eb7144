/* SPDX-License-Identifier: MIT */
#include "session/target.h"

#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "proc/cgroup.h"
#include "proc/command.h"
#include "proc/procfs.h"
#include "util/descriptor.h"
#include "util/message.h"
#include "util/text.h"

/* In `python app.py & krait record -p $!`, the process may not be Python quite yet. */
#define PYTHON_ATTEMPTS 10
#define PYTHON_ATTEMPT_US 50000

#define COMMAND_GRACE_MS 5000

struct target {
	const struct target_spec *spec;
	char *description;
	struct command *command;
	char *python_path;
	int cgroup;
	int exits; /* an epoll set of the pidfds that have not signalled */
	GArray *pidfds;
	unsigned running;
	GArray *pythons_at_start;
};

static int watch(struct target *target, pid_t pid)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT};
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	int error = errno;
	long process;

	if (fd >= 0) {
		g_array_append_val(target->pidfds, fd);
		target->running++;
		if (epoll_ctl(target->exits, EPOLL_CTL_ADD, fd, &event) == 0)
			return 0;
		error = errno;
	}
	process = procfs__status(pid, "Tgid");
	if (process > 0 && process != pid) {
		g_autofree char *remedy =
			g_strdup_printf("use -p %ld, and --by thread to tell its threads apart", process);

		return fail(remedy, "%d is a thread of process %ld, not a process", pid, process);
	}
	if (error == ESRCH)
		return fail("`krait ps` lists the Python processes, with their pids in this pid namespace",
			    "no such process: pid %d", pid);
	return fail("see `krait doctor`", "cannot watch pid %d: %s", pid, strerror(error));
}

static int open_pids(struct target *target, const GArray *pids)
{
	GString *text = g_string_new(pids->len > 1 ? "pids" : "pid");
	int result = 0;

	for (unsigned i = 0; i < pids->len && !result; i++) {
		g_string_append_printf(text, "%s %d", i ? "," : "", g_array_index(pids, pid_t, i));
		result = watch(target, g_array_index(pids, pid_t, i));
	}
	target->description = g_string_free(text, FALSE);
	return result;
}

static int open_cgroup(struct target *target, const char *path)
{
	g_autofree char *text = text__from_string(path);

	target->description = g_strdup_printf("cgroup %s", text);
	target->cgroup = cgroup__open(path);
	if (target->cgroup >= 0)
		return 0;
	return fail("give a directory of the cgroup2 file system, or the path after \"0::\" in /proc/PID/cgroup",
		    "cannot use the cgroup %s: %s", path,
		    target->cgroup == -EMEDIUMTYPE ? "it is not a v2 cgroup" : strerror(-target->cgroup));
}

static int open_command(struct target *target, char *const *arguments, bool stdout_is_taken)
{
	target->description = text__from_string(text__base_name(arguments[0]));
	target->command = command__prepare(arguments, stdout_is_taken);
	return target->command ? watch(target, command__pid(target->command)) : -1;
}

static void close_pidfd(void *fd)
{
	close_if_open(fd);
}

struct target *target__open(const struct target_spec *spec, bool stdout_is_taken)
{
	struct target *target = g_new(struct target, 1);
	int result = 0;

	*target = (struct target){
		.spec = spec,
		.cgroup = -1,
		.exits = epoll_create1(EPOLL_CLOEXEC),
		.pidfds = g_array_new(FALSE, FALSE, sizeof(int)),
		.pythons_at_start = g_array_new(FALSE, FALSE, sizeof(pid_t)),
	};
	g_array_set_clear_func(target->pidfds, close_pidfd);
	if (spec->command)
		result = open_command(target, spec->command, stdout_is_taken);
	else if (spec->cgroup)
		result = open_cgroup(target, spec->cgroup);
	else if (spec->pids->len)
		result = open_pids(target, spec->pids);
	else
		target->description = g_strdup("every Python process");
	if (result)
		g_clear_pointer(&target, target__close);
	return target;
}

void target__close(struct target *target)
{
	if (!target)
		return;
	command__free(target->command);
	close_if_open(&target->cgroup);
	close_if_open(&target->exits);
	g_array_unref(target->pidfds);
	g_array_unref(target->pythons_at_start);
	g_free(target->description);
	g_free(target->python_path);
	g_free(target);
}

const char *target__description(const struct target *target)
{
	return target->description;
}

bool target__is_command(const struct target *target)
{
	return target->command;
}

void target__set_scope(const struct target *target, struct capture_options *options)
{
	options->scope = target->pidfds->len ? SCOPE_TREE : target->cgroup >= 0 ? SCOPE_CGROUP : SCOPE_NAMESPACE;
	options->cgroup_fd = target->cgroup;
}

/* A process that forks before it is in scope leaves its child out, so this goes on until it finds nobody new. */
static int add_family(struct capture *capture, const pid_t *roots, size_t count)
{
	for (bool added = true; added;) {
		g_autoptr(GArray) family = procfs__family(roots, count);

		added = false;
		for (unsigned i = 0; i < family->len; i++) {
			pid_t pid = g_array_index(family, pid_t, i);
			int result = capture__add_process(capture, pid);

			if (result && result != -EEXIST)
				return fail("name fewer processes, or use --cgroup", "cannot follow pid %d: %s", pid,
					    strerror(-result));
			/* One that has exited is taken out again, and would count as new for ever. */
			added |= !result && procfs__is_alive(pid);
		}
	}
	return 0;
}

struct census {
	unsigned supported;
	const struct interpreter *unsupported;
	int error; /* of a process that could not be looked into */
};

static struct census take_census(struct target *target, struct discovery *discovery, const GArray *pids)
{
	unsigned before = target->pythons_at_start->len;
	struct census census = {0};

	for (unsigned i = 0; i < pids->len; i++) {
		const struct interpreter *interpreter = discovery__look_into(discovery, g_array_index(pids, pid_t, i));

		if (!interpreter && (errno == EPERM || errno == EACCES || errno == ETIMEDOUT))
			census.error = errno;
		else if (interpreter && interpreter__is_supported(interpreter))
			g_array_append_val(target->pythons_at_start, g_array_index(pids, pid_t, i));
		else if (interpreter)
			census.unsupported = interpreter;
	}
	census.supported = target->pythons_at_start->len - before;
	return census;
}

static void explain_census(pid_t pid, const struct census *census)
{
	g_autofree char *name = procfs__executable_name(pid);

	if (census->unsupported)
		fail("`krait ps` lists the processes that can be profiled",
		     "pid %d (%s) runs %s, which is not supported: %s", pid, name, census->unsupported->name,
		     census->unsupported->unsupported);
	else if (census->error == ETIMEDOUT)
		fail("try again when it does; /proc/PID/maps lists a process's files",
		     "cannot look into pid %d (%s): it uses a file system that did not answer", pid, name);
	else if (census->error)
		fail("run with sudo, or add CAP_SYS_PTRACE", "cannot look into pid %d (%s): %s", pid, name,
		     strerror(census->error));
	else if (!procfs__is_alive(pid))
		fail("to profile a short program, launch it: krait record -- COMMAND", "pid %d has exited", pid);
	else
		fail("`krait ps` lists the Python processes", "pid %d (%s) is not Python, and no descendant of it is",
		     pid, name);
}

/* One pid that cannot be profiled does not stop the others. */
static int enter_pids(struct target *target, struct capture *capture, struct discovery *discovery)
{
	const GArray *pids = target->spec->pids;
	unsigned attempts = PYTHON_ATTEMPTS;

	if (add_family(capture, (const pid_t *)pids->data, pids->len))
		return -1;
	for (unsigned i = 0; i < pids->len;) {
		g_autoptr(GArray) family = procfs__family(&g_array_index(pids, pid_t, i), 1);
		struct census census = take_census(target, discovery, family);

		if (!census.supported && !census.unsupported && !census.error && attempts) {
			attempts--;
			g_usleep(PYTHON_ATTEMPT_US);
			continue;
		}
		if (!census.supported)
			explain_census(g_array_index(pids, pid_t, i), &census);
		i++;
	}
	return target->pythons_at_start->len ? 0 : -1;
}

GArray *target__pids(const struct target *target)
{
	return target->pidfds->len ? NULL : target->cgroup >= 0 ? cgroup__pids(target->cgroup) : procfs__pids();
}

int target__enter(struct target *target, struct capture *capture, struct discovery *discovery)
{
	g_autoptr(GArray) pids = NULL;

	if (target->command) {
		int result = capture__add_process(capture, command__pid(target->command));

		discovery__look_at_program(discovery, target->spec->command[0]);
		return result ? fail("see `krait doctor`", "cannot follow the command: %s", strerror(-result)) : 0;
	}
	if (target->pidfds->len)
		return enter_pids(target, capture, discovery);
	/* The kernel would ask about these interpreters itself, but their first ticks would be lost meanwhile. */
	pids = target__pids(target);
	take_census(target, discovery, pids);
	return 0;
}

int target__release(struct target *target)
{
	return target->command ? command__release(target->command, target->python_path) : 0;
}

void target__set_python_path(struct target *target, char *python_path)
{
	target->python_path = python_path;
}

int target__fd(const struct target *target)
{
	return target->exits;
}

bool target__has_ended(struct target *target)
{
	struct epoll_event event;

	if (target->cgroup >= 0)
		return cgroup__was_removed(target->cgroup);
	while (target->running && epoll_wait(target->exits, &event, 1, 0) == 1)
		target->running--;
	return target->pidfds->len && !target->running;
}

const GArray *target__pythons_at_start(const struct target *target)
{
	return target->pythons_at_start;
}

int target__finish(struct target *target, bool interrupted, int signal)
{
	struct pollfd exit = {.fd = target->exits, .events = POLLIN};

	if (!target->command)
		return 0;
	if (target__has_ended(target))
		return interrupted ? 0 : command__status(target->command);
	if (signal)
		command__signal(target->command, signal);
	if (poll(&exit, 1, COMMAND_GRACE_MS) == 1)
		command__status(target->command);
	else
		message("%s (pid %d) did not end when signalled, and is left running", target->description,
			command__pid(target->command));
	return 0;
}
