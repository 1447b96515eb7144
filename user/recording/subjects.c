/* SPDX-License-Identifier: MIT */
#include "recording/subjects.h"

#include <poll.h>
#include <string.h>
#include <sys/syscall.h>

#include "capture/tracing.h"
#include "cython/bypass.h"
#include "cython/events.h"
#include "cython/post.h"
#include "process/descriptors.h"
#include "process/files.h"
#include "process/procfs.h"
#include "python/remote_script.h"
#include "python/subinterpreters.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/message.h"

#define WAIT_FOR_ARMING_NS (300 * NS_PER_MS)
#define WAIT_FOR_DISARMING_NS (2 * NS_PER_SECOND)

/* A Python that has not armed itself after this many seconds is not going to. */
#define MAX_MAINTENANCES_TO_START 2

/* No obstacle. */
#define NONE OBSTACLE_KINDS

struct subject {
	pid_t pid;
	int pidfd;
	const struct interpreter *interpreter;
	uint64_t text;
	/*
	 * By the inode of the interpreter's file. They stay until the process is gone, since they outlast an exec
	 * by its main thread, and a second set would count each call twice.
	 */
	GHashTable *probes;
	struct remote_script *request;
	bool was_probed;
	bool is_armed;
	bool has_written; /* it has run one of krait's scripts */
	bool was_asked;
	bool bypasses_hook;
	bool has_subinterpreters; /* that --arm did not reach */
	unsigned maintenances;
	enum obstacle obstacle;
	int error;
};

struct subjects {
	struct capture *capture;
	struct discovery *discovery;
	struct libraries *libraries;
	struct counters *counters;
	struct post *post;
	GHashTable *by_pid;
	GHashTable *sites; /* by a file's identity */
	struct obstacles obstacles;
	bool arm;
	char *python_path; /* only if there is a command */
	bool is_ending;
	bool has_slow_probes;
};

static void free_subject(void *value)
{
	struct subject *subject = value;

	remote_script__free(subject->request);
	g_hash_table_unref(subject->probes);
	close_if_open(&subject->pidfd);
	g_free(subject);
}

struct subjects *subjects__new(struct capture *capture, struct discovery *discovery, struct libraries *libraries,
			       struct counters *counters, bool arm)
{
	struct subjects *subjects = g_new(struct subjects, 1);

	*subjects = (struct subjects){
		.capture = capture,
		.discovery = discovery,
		.libraries = libraries,
		.counters = counters,
		.post = post__new(),
		.by_pid = g_hash_table_new_full(NULL, NULL, NULL, free_subject),
		.sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.arm = arm,
	};
	return subjects;
}

void subjects__free(struct subjects *subjects)
{
	if (!subjects)
		return;
	/* Waiting requests are taken back before their script goes. */
	g_hash_table_unref(subjects->by_pid);
	post__free(subjects->post);
	g_hash_table_unref(subjects->sites);
	g_free(subjects->python_path);
	g_free(subjects);
}

static bool is_gone(const struct subject *subject)
{
	return poll(&(struct pollfd){.fd = subject->pidfd, .events = POLLIN}, 1, 0) == 1;
}

static enum obstacle obstacle_of(const struct subjects *subjects, const struct subject *subject)
{
	if (subject->obstacle != NONE)
		return subject->obstacle;
	if (!subject->was_probed)
		return subject->interpreter->has_monitoring_api ? NONE : OBSTACLE_TOO_OLD;
	if (subject->has_written)
		return subject->has_subinterpreters ? OBSTACLE_SUBINTERPRETERS : NONE;
	if (subject->was_asked)
		return OBSTACLE_MAIN_THREAD_BLOCKED;
	if (!subjects->python_path)
		return NONE;
	return subject->bypasses_hook ? OBSTACLE_HOOK_BYPASSED : OBSTACLE_HOOK_NOT_REACHED;
}

static gboolean dismiss(G_GNUC_UNUSED void *pid, void *value, void *context)
{
	struct subjects *subjects = context;
	const struct subject *subject = value;
	enum obstacle obstacle = obstacle_of(subjects, subject);

	if (obstacle != NONE)
		obstacles__add(&subjects->obstacles, obstacle, subject->pid,
			       subject->error ? strerror(subject->error) : subject->interpreter->name);
	return TRUE;
}

/* Returns NULL if the pid is unknown, or was another process's. */
static struct subject *find(struct subjects *subjects, pid_t pid)
{
	struct subject *subject = g_hash_table_lookup(subjects->by_pid, GINT_TO_POINTER(pid));

	if (!subject || !is_gone(subject))
		return subject;
	dismiss(NULL, subject, subjects);
	g_hash_table_remove(subjects->by_pid, GINT_TO_POINTER(pid));
	return NULL;
}

static const struct event_sites *sites_of(struct subjects *subjects, int fd, bool avoid_calls)
{
	g_autofree char *identity = files__identity(fd);
	g_autofree char *key = g_strdup_printf("%s %d", identity, avoid_calls);
	struct event_sites *known = g_hash_table_lookup(subjects->sites, key), sites;
	struct elf_file *file = known ? NULL : elf_file__open(fd);

	if (file && events__find_sites(file, avoid_calls, &sites)) {
		known = g_memdup2(&sites, sizeof(sites));
		g_hash_table_insert(subjects->sites, g_steal_pointer(&key), known);
	}
	elf_file__close(file);
	return known;
}

static void check_main_thread(struct subject *subject)
{
	if (subject->was_probed && procfs__live_thread(subject->pid) != subject->pid && procfs__is_alive(subject->pid))
		subject->obstacle = OBSTACLE_MAIN_THREAD_GONE;
}

static void attach(struct subjects *subjects, struct subject *subject, int fd)
{
	g_autofree char *inode = files__inode(fd);
	const struct event_sites *sites;
	struct uprobes *probes;

	if (!inode || g_hash_table_contains(subject->probes, inode))
		return;
	sites = sites_of(subjects, fd, procfs__has_shadow_stack(subject->pid));
	errno = ENOSYS;
	probes = sites ? tracing__attach(subjects->capture, subject->pid, fd, sites->offsets, sites->cookies) : NULL;
	if (!probes) {
		subject->error = errno;
		subject->obstacle = errno == ESRCH ? NONE : OBSTACLE_NO_PROBES;
		return;
	}
	subjects->counters->of[COUNT_processes_probed] += !subject->was_probed;
	subject->was_probed = true;
	subjects->has_slow_probes |= !sites->are_emulated;
	g_hash_table_insert(subject->probes, g_steal_pointer(&inode), probes);
	check_main_thread(subject);
}

static struct subject *meet(struct subjects *subjects, pid_t pid)
{
	struct subject *subject = find(subjects, pid);
	const struct interpreter *interpreter;
	uint64_t text;
	auto_close int fd = discovery__open_interpreter(subjects->discovery, pid, &interpreter, &text);
	int pidfd;

	if (fd < 0 || !interpreter__is_supported(interpreter))
		return subject;
	if (!subject) {
		pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
		if (!descriptors__may_hold(pidfd))
			close_if_open(&pidfd);
		if (pidfd < 0)
			return NULL;
		subject = g_new(struct subject, 1);
		*subject = (struct subject){
			.pid = pid,
			.pidfd = pidfd,
			.probes =
				g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)tracing__detach),
			.obstacle = NONE,
		};
		g_hash_table_insert(subjects->by_pid, GINT_TO_POINTER(pid), subject);
	}
	subject->interpreter = interpreter;
	subject->text = text;
	if (interpreter->has_monitoring_api)
		attach(subjects, subject, fd);
	return subject;
}

void subjects__meet(struct subjects *subjects, pid_t pid)
{
	/* First, since by the time that it has its probes it may be another program. */
	bool bypasses_hook = subjects->python_path && bypass__is_evident(pid, subjects->python_path);
	struct subject *subject = subjects->is_ending ? NULL : meet(subjects, pid);

	if (subject)
		subject->bypasses_hook |= bypasses_hook;
}

static gboolean detach_now(void *inode, void *probes, G_GNUC_UNUSED void *context)
{
	g_free(inode);
	tracing__detach_now(probes);
	return TRUE;
}

void subjects__lose_main_thread(struct subjects *subjects, pid_t pid)
{
	struct subject *subject = find(subjects, pid);

	/* The old probes set no more breakpoints, but would run at those of the new ones. */
	if (subject)
		g_hash_table_foreach_steal(subject->probes, detach_now, NULL);
}

void subjects__lose_image(struct subjects *subjects, pid_t pid)
{
	struct subject *subject = find(subjects, pid);

	if (subject) {
		g_clear_pointer(&subject->request, remote_script__free);
		subject->is_armed = false;
	}
}

static bool on_mail(void *context, pid_t sender, enum mail mail)
{
	struct subjects *subjects = context;
	struct subject *subject = find(subjects, sender);

	if (mail == MAIL_ARMED && !subjects->is_ending && (subject || tracing__follows(subjects->capture, sender)))
		subject = meet(subjects, sender);
	/* The sender may be gone by now. */
	if (mail == MAIL_LATE && (subject || subjects->python_path || subjects->arm))
		obstacles__add(&subjects->obstacles, OBSTACLE_LATE_PROBES, sender,
			       subject ? subject->interpreter->name : "ended since");
	if (!subject)
		return false;
	subject->has_written = true;
	g_clear_pointer(&subject->request, remote_script__free);
	switch (mail) {
	case MAIL_ARMED:
		if (subjects->is_ending || subject->obstacle == OBSTACLE_NO_PROBES)
			return false;
		subjects->counters->of[COUNT_processes_armed] += !subject->is_armed;
		subject->is_armed = true;
		subject->obstacle = NONE;
		break;
	case MAIL_NO_TOOL:
		subject->obstacle = OBSTACLE_NO_TOOL;
		break;
	case MAIL_DISARMED:
		subject->is_armed = false;
		break;
	case MAIL_EXITING:
		/* If nothing has fired, its files tell whether anything could have. */
		if (!tracing__has_functions(subjects->capture))
			libraries__look_into(subjects->libraries, sender);
		break;
	case MAIL_LATE:
	case MAIL_WAITING:
		break;
	}
	return !subjects->is_ending;
}

int subjects__fd(const struct subjects *subjects)
{
	return post__fd(subjects->post);
}

void subjects__serve(struct subjects *subjects)
{
	post__serve(subjects->post, on_mail, subjects);
}

static void ask_to_arm(G_GNUC_UNUSED void *pid, void *value, void *context)
{
	static const enum obstacle obstacles[] = {
		[REMOTE_ASKED] = NONE,
		[REMOTE_NOT_NOW] = NONE,
		[REMOTE_DISABLED] = OBSTACLE_REMOTE_DISABLED,
		[REMOTE_FORBIDDEN] = OBSTACLE_REMOTE_FORBIDDEN,
	};
	struct subjects *subjects = context;
	struct subject *subject = value;
	g_autofree char *script = NULL;

	if (subject->is_armed || subject->request || subject->obstacle != NONE ||
	    !subject->interpreter->has_monitoring_api)
		return;
	if (!remote_script__is_possible(subject->interpreter)) {
		subject->obstacle = OBSTACLE_CANNOT_BE_ARMED;
		return;
	}
	script = post__script_for(subjects->post, procfs__live_thread(subject->pid));
	if (script) {
		subject->obstacle = obstacles[remote_script__ask(subject->pid, subject->interpreter, subject->text,
								 script, &subject->request)];
		subject->was_asked |= subject->request != NULL;
	} else if (!is_gone(subject)) {
		subject->error = errno;
		subject->obstacle = OBSTACLE_NO_MAILBOX;
	}
}

static void serve_while_any(struct subjects *subjects, GHRFunc is_awaited, uint64_t limit_ns)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + limit_ns;

	while (g_hash_table_find(subjects->by_pid, is_awaited, subjects) && clock_ns(CLOCK_MONOTONIC) < deadline) {
		poll(&(struct pollfd){.fd = subjects__fd(subjects), .events = POLLIN}, 1, 10);
		subjects__serve(subjects);
	}
}

static gboolean has_request(G_GNUC_UNUSED void *pid, void *subject, G_GNUC_UNUSED void *context)
{
	return ((struct subject *)subject)->request != NULL;
}

int subjects__begin(struct subjects *subjects, struct target *target)
{
	const GArray *pids = target__pythons_at_start(target);

	if (target__is_command(target)) {
		char *python_path = post__python_path(subjects->post, g_getenv("PYTHONPATH"));

		subjects->python_path = g_strdup(python_path);
		target__set_python_path(target, python_path);
		return python_path ? 0
				   : fail("one of /run, /tmp and /dev/shm must be writable",
					  "cannot write the script that arms the command: %s", strerror(errno));
	}
	for (unsigned i = 0; i < pids->len; i++)
		meet(subjects, g_array_index(pids, pid_t, i));
	subjects__maintain(subjects);
	serve_while_any(subjects, has_request, WAIT_FOR_ARMING_NS);
	return 0;
}

static gboolean dismiss_if_gone(void *pid, void *subject, void *context)
{
	return is_gone(subject) && dismiss(pid, subject, context);
}

/* A program that embeds Python can bypass the hook with no outward sign. */
static void suspect_if_silent(G_GNUC_UNUSED void *pid, void *value, void *context)
{
	const struct subjects *subjects = context;
	struct subject *subject = value;
	const struct interpreter *interpreter;
	auto_close int fd = -1;
	uint64_t text;

	if (!subject->has_written && subject->maintenances++ == MAX_MAINTENANCES_TO_START)
		fd = discovery__open_interpreter(subjects->discovery, subject->pid, &interpreter, &text);
	subject->bypasses_hook |= fd >= 0;
}

static void look_for_missed_calls(G_GNUC_UNUSED void *pid, void *value, void *context)
{
	const struct subjects *subjects = context;
	struct subject *subject = value;

	if (!tracing__outlasts_main_thread(subjects->capture))
		check_main_thread(subject);
	if (subject->was_asked && !subject->has_subinterpreters)
		subject->has_subinterpreters =
			subinterpreters__exist(subject->pid, subject->interpreter, subject->text);
}

void subjects__maintain(struct subjects *subjects)
{
	g_hash_table_foreach_remove(subjects->by_pid, dismiss_if_gone, subjects);
	g_hash_table_foreach(subjects->by_pid, look_for_missed_calls, subjects);
	if (subjects->python_path)
		g_hash_table_foreach(subjects->by_pid, suspect_if_silent, subjects);
	if (subjects->arm)
		g_hash_table_foreach(subjects->by_pid, ask_to_arm, subjects);
}

/* A process that armed itself as it started has no thread that would disarm it. */
static gboolean must_disarm(G_GNUC_UNUSED void *pid, void *value, void *context)
{
	const struct subjects *subjects = context;
	const struct subject *subject = value;

	return subject->is_armed && (subject->was_asked || !subjects->python_path) && !is_gone(subject);
}

static gboolean dismiss_at_end(void *pid, void *value, void *context)
{
	struct subjects *subjects = context;
	struct subject *subject = value;

	if (must_disarm(pid, subject, subjects))
		subject->obstacle = OBSTACLE_STILL_ARMED;
	if (!is_gone(subject) && subject->interpreter->has_monitoring_api && !tracing__has_functions(subjects->capture))
		libraries__look_into(subjects->libraries, subject->pid);
	return dismiss(pid, subject, subjects);
}

void subjects__finish(struct subjects *subjects)
{
	subjects->is_ending = true;
	g_hash_table_foreach(subjects->by_pid, look_for_missed_calls, subjects);
	serve_while_any(subjects, must_disarm, WAIT_FOR_DISARMING_NS);
	g_hash_table_foreach_remove(subjects->by_pid, dismiss_at_end, subjects);
	g_clear_pointer(&subjects->post, post__free);
}

const struct obstacles *subjects__obstacles(const struct subjects *subjects)
{
	return &subjects->obstacles;
}

bool subjects__have_slow_probes(const struct subjects *subjects)
{
	return subjects->has_slow_probes;
}
