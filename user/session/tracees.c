/* SPDX-License-Identifier: MIT */
#include "session/tracees.h"

#include <poll.h>
#include <string.h>
#include <sys/syscall.h>

#include "cython/bypass.h"
#include "cython/events.h"
#include "cython/post.h"
#include "os/descriptors.h"
#include "proc/files.h"
#include "proc/procfs.h"
#include "python/remote_script.h"
#include "python/subinterpreters.h"
#include "source/bpf/tracing.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/message.h"

#define WAIT_FOR_ARMING_NS (300 * NS_PER_MS)
#define WAIT_FOR_DISARMING_NS (2 * NS_PER_SECOND)

/* A Python that has not armed itself after this many seconds is not going to. */
#define MAX_MAINTENANCES_TO_START 2

/* No error. */
#define NONE TRACE_ERROR_KINDS

struct tracee {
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
	enum trace_error error;
	int saved_errno;
};

struct tracees {
	struct capture *capture;
	struct discovery *discovery;
	struct libraries *libraries;
	struct counters *counters;
	struct post *post;
	GHashTable *by_pid;
	GHashTable *sites; /* by a file's identity */
	struct trace_errors trace_errors;
	bool arm;
	char *python_path; /* only if there is a command */
	bool is_ending;
	bool has_slow_probes;
};

static void free_tracee(void *value)
{
	struct tracee *tracee = value;

	remote_script__free(tracee->request);
	g_hash_table_unref(tracee->probes);
	close_if_open(&tracee->pidfd);
	g_free(tracee);
}

struct tracees *tracees__new(struct capture *capture, struct discovery *discovery, struct libraries *libraries,
			     struct counters *counters, bool arm)
{
	struct tracees *tracees = g_new(struct tracees, 1);

	*tracees = (struct tracees){
		.capture = capture,
		.discovery = discovery,
		.libraries = libraries,
		.counters = counters,
		.post = post__new(),
		.by_pid = g_hash_table_new_full(NULL, NULL, NULL, free_tracee),
		.sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.arm = arm,
	};
	return tracees;
}

void tracees__free(struct tracees *tracees)
{
	if (!tracees)
		return;
	/* Waiting requests are taken back before their script goes. */
	g_hash_table_unref(tracees->by_pid);
	post__free(tracees->post);
	g_hash_table_unref(tracees->sites);
	g_free(tracees->python_path);
	g_free(tracees);
}

static bool is_gone(const struct tracee *tracee)
{
	return poll(&(struct pollfd){.fd = tracee->pidfd, .events = POLLIN}, 1, 0) == 1;
}

static enum trace_error error_of(const struct tracees *tracees, const struct tracee *tracee)
{
	if (tracee->error != NONE)
		return tracee->error;
	if (!tracee->was_probed)
		return tracee->interpreter->has_monitoring_api ? NONE : TRACE_ERROR_TOO_OLD;
	if (tracee->has_written)
		return tracee->has_subinterpreters ? TRACE_ERROR_SUBINTERPRETERS : NONE;
	if (tracee->was_asked)
		return TRACE_ERROR_MAIN_THREAD_BLOCKED;
	if (!tracees->python_path)
		return NONE;
	return tracee->bypasses_hook ? TRACE_ERROR_HOOK_BYPASSED : TRACE_ERROR_HOOK_NOT_REACHED;
}

static gboolean dismiss(G_GNUC_UNUSED void *pid, void *value, void *context)
{
	struct tracees *tracees = context;
	const struct tracee *tracee = value;
	enum trace_error error = error_of(tracees, tracee);

	if (error != NONE)
		trace_errors__add(&tracees->trace_errors, error, tracee->pid,
				  tracee->saved_errno ? strerror(tracee->saved_errno) : tracee->interpreter->name);
	return TRUE;
}

/* Returns NULL if the pid is unknown, or was another process's. */
static struct tracee *find(struct tracees *tracees, pid_t pid)
{
	struct tracee *tracee = g_hash_table_lookup(tracees->by_pid, GINT_TO_POINTER(pid));

	if (!tracee || !is_gone(tracee))
		return tracee;
	dismiss(NULL, tracee, tracees);
	g_hash_table_remove(tracees->by_pid, GINT_TO_POINTER(pid));
	return NULL;
}

static const struct event_sites *sites_of(struct tracees *tracees, int fd, bool avoid_calls)
{
	g_autofree char *identity = files__identity(fd);
	g_autofree char *key = g_strdup_printf("%s %d", identity, avoid_calls);
	struct event_sites *known = g_hash_table_lookup(tracees->sites, key), sites;
	struct elf_file *file = known ? NULL : elf_file__open(fd);

	if (file && events__find_sites(file, avoid_calls, &sites)) {
		known = g_memdup2(&sites, sizeof(sites));
		g_hash_table_insert(tracees->sites, g_steal_pointer(&key), known);
	}
	elf_file__close(file);
	return known;
}

static void check_main_thread(struct tracee *tracee)
{
	if (tracee->was_probed && procfs__live_thread(tracee->pid) != tracee->pid && procfs__is_alive(tracee->pid))
		tracee->error = TRACE_ERROR_MAIN_THREAD_GONE;
}

static void attach(struct tracees *tracees, struct tracee *tracee, int fd)
{
	g_autofree char *inode = files__inode(fd);
	const struct event_sites *sites;
	struct uprobes *probes;

	if (!inode || g_hash_table_contains(tracee->probes, inode))
		return;
	sites = sites_of(tracees, fd, procfs__has_shadow_stack(tracee->pid));
	errno = ENOSYS;
	probes = sites ? tracing__attach(tracees->capture, tracee->pid, fd, sites->offsets, sites->cookies) : NULL;
	if (!probes) {
		tracee->saved_errno = errno;
		tracee->error = errno == ESRCH ? NONE : TRACE_ERROR_NO_PROBES;
		return;
	}
	tracees->counters->of[COUNT_processes_probed] += !tracee->was_probed;
	tracee->was_probed = true;
	tracees->has_slow_probes |= !sites->are_emulated;
	g_hash_table_insert(tracee->probes, g_steal_pointer(&inode), probes);
	check_main_thread(tracee);
}

static struct tracee *meet(struct tracees *tracees, pid_t pid)
{
	struct tracee *tracee = find(tracees, pid);
	const struct interpreter *interpreter;
	uint64_t text;
	auto_close int fd = discovery__open_interpreter(tracees->discovery, pid, &interpreter, &text);
	int pidfd;

	if (fd < 0 || !interpreter__is_supported(interpreter))
		return tracee;
	if (!tracee) {
		pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
		if (!descriptors__may_hold(pidfd))
			close_if_open(&pidfd);
		if (pidfd < 0)
			return NULL;
		tracee = g_new(struct tracee, 1);
		*tracee = (struct tracee){
			.pid = pid,
			.pidfd = pidfd,
			.probes =
				g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)tracing__detach),
			.error = NONE,
		};
		g_hash_table_insert(tracees->by_pid, GINT_TO_POINTER(pid), tracee);
	}
	tracee->interpreter = interpreter;
	tracee->text = text;
	if (interpreter->has_monitoring_api)
		attach(tracees, tracee, fd);
	return tracee;
}

void tracees__meet(struct tracees *tracees, pid_t pid)
{
	/* First, since by the time that it has its probes it may be another program. */
	bool bypasses_hook = tracees->python_path && bypass__is_evident(pid, tracees->python_path);
	struct tracee *tracee = tracees->is_ending ? NULL : meet(tracees, pid);

	if (tracee)
		tracee->bypasses_hook |= bypasses_hook;
}

static gboolean detach_now(void *inode, void *probes, G_GNUC_UNUSED void *context)
{
	g_free(inode);
	tracing__detach_now(probes);
	return TRUE;
}

void tracees__lose_main_thread(struct tracees *tracees, pid_t pid)
{
	struct tracee *tracee = find(tracees, pid);

	/* The old probes set no more breakpoints, but would run at those of the new ones. */
	if (tracee)
		g_hash_table_foreach_steal(tracee->probes, detach_now, NULL);
}

void tracees__lose_image(struct tracees *tracees, pid_t pid)
{
	struct tracee *tracee = find(tracees, pid);

	if (tracee) {
		g_clear_pointer(&tracee->request, remote_script__free);
		tracee->is_armed = false;
	}
}

static bool on_mail(void *context, pid_t sender, enum mail mail)
{
	struct tracees *tracees = context;
	struct tracee *tracee = find(tracees, sender);

	if (mail == MAIL_ARMED && !tracees->is_ending && (tracee || tracing__follows(tracees->capture, sender)))
		tracee = meet(tracees, sender);
	/* The sender may be gone by now. */
	if (mail == MAIL_LATE && (tracee || tracees->python_path || tracees->arm))
		trace_errors__add(&tracees->trace_errors, TRACE_ERROR_LATE_PROBES, sender,
				  tracee ? tracee->interpreter->name : "ended since");
	if (!tracee)
		return false;
	tracee->has_written = true;
	g_clear_pointer(&tracee->request, remote_script__free);
	switch (mail) {
	case MAIL_ARMED:
		if (tracees->is_ending || tracee->error == TRACE_ERROR_NO_PROBES)
			return false;
		tracees->counters->of[COUNT_processes_armed] += !tracee->is_armed;
		tracee->is_armed = true;
		tracee->error = NONE;
		break;
	case MAIL_NO_TOOL:
		tracee->error = TRACE_ERROR_NO_TOOL;
		break;
	case MAIL_DISARMED:
		tracee->is_armed = false;
		break;
	case MAIL_EXITING:
		/* If nothing has fired, its files tell whether anything could have. */
		if (!tracing__has_functions(tracees->capture))
			libraries__look_into(tracees->libraries, sender);
		break;
	case MAIL_LATE:
	case MAIL_WAITING:
		break;
	}
	return !tracees->is_ending;
}

int tracees__fd(const struct tracees *tracees)
{
	return post__fd(tracees->post);
}

void tracees__serve(struct tracees *tracees)
{
	post__serve(tracees->post, on_mail, tracees);
}

static void ask_to_arm(G_GNUC_UNUSED void *pid, void *value, void *context)
{
	static const enum trace_error trace_errors[] = {
		[REMOTE_ASKED] = NONE,
		[REMOTE_NOT_NOW] = NONE,
		[REMOTE_DISABLED] = TRACE_ERROR_REMOTE_DISABLED,
		[REMOTE_FORBIDDEN] = TRACE_ERROR_REMOTE_FORBIDDEN,
	};
	struct tracees *tracees = context;
	struct tracee *tracee = value;
	g_autofree char *script = NULL;

	if (tracee->is_armed || tracee->request || tracee->error != NONE || !tracee->interpreter->has_monitoring_api)
		return;
	if (!remote_script__is_possible(tracee->interpreter)) {
		tracee->error = TRACE_ERROR_CANNOT_BE_ARMED;
		return;
	}
	script = post__script_for(tracees->post, procfs__live_thread(tracee->pid));
	if (script) {
		tracee->error = trace_errors[remote_script__ask(tracee->pid, tracee->interpreter, tracee->text, script,
								&tracee->request)];
		tracee->was_asked |= tracee->request != NULL;
	} else if (!is_gone(tracee)) {
		tracee->saved_errno = errno;
		tracee->error = TRACE_ERROR_NO_MAILBOX;
	}
}

static void serve_while_any(struct tracees *tracees, GHRFunc is_awaited, uint64_t limit_ns)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + limit_ns;

	while (g_hash_table_find(tracees->by_pid, is_awaited, tracees) && clock_ns(CLOCK_MONOTONIC) < deadline) {
		poll(&(struct pollfd){.fd = tracees__fd(tracees), .events = POLLIN}, 1, 10);
		tracees__serve(tracees);
	}
}

static gboolean has_request(G_GNUC_UNUSED void *pid, void *tracee, G_GNUC_UNUSED void *context)
{
	return ((struct tracee *)tracee)->request != NULL;
}

int tracees__begin(struct tracees *tracees, struct target *target)
{
	const GArray *pids = target__pythons_at_start(target);

	if (target__is_command(target)) {
		char *python_path = post__python_path(tracees->post, g_getenv("PYTHONPATH"));

		tracees->python_path = g_strdup(python_path);
		target__set_python_path(target, python_path);
		return python_path ? 0
				   : fail("one of /run, /tmp and /dev/shm must be writable",
					  "cannot write the script that arms the command: %s", strerror(errno));
	}
	for (unsigned i = 0; i < pids->len; i++)
		meet(tracees, g_array_index(pids, pid_t, i));
	tracees__maintain(tracees);
	serve_while_any(tracees, has_request, WAIT_FOR_ARMING_NS);
	return 0;
}

static gboolean dismiss_if_gone(void *pid, void *tracee, void *context)
{
	return is_gone(tracee) && dismiss(pid, tracee, context);
}

/* A program that embeds Python can bypass the hook with no outward sign. */
static void suspect_if_silent(G_GNUC_UNUSED void *pid, void *value, void *context)
{
	const struct tracees *tracees = context;
	struct tracee *tracee = value;
	const struct interpreter *interpreter;
	auto_close int fd = -1;
	uint64_t text;

	if (!tracee->has_written && tracee->maintenances++ == MAX_MAINTENANCES_TO_START)
		fd = discovery__open_interpreter(tracees->discovery, tracee->pid, &interpreter, &text);
	tracee->bypasses_hook |= fd >= 0;
}

static void look_for_missed_calls(G_GNUC_UNUSED void *pid, void *value, void *context)
{
	const struct tracees *tracees = context;
	struct tracee *tracee = value;

	if (!tracing__outlasts_main_thread(tracees->capture))
		check_main_thread(tracee);
	if (tracee->was_asked && !tracee->has_subinterpreters)
		tracee->has_subinterpreters = subinterpreters__exist(tracee->pid, tracee->interpreter, tracee->text);
}

void tracees__maintain(struct tracees *tracees)
{
	g_hash_table_foreach_remove(tracees->by_pid, dismiss_if_gone, tracees);
	g_hash_table_foreach(tracees->by_pid, look_for_missed_calls, tracees);
	if (tracees->python_path)
		g_hash_table_foreach(tracees->by_pid, suspect_if_silent, tracees);
	if (tracees->arm)
		g_hash_table_foreach(tracees->by_pid, ask_to_arm, tracees);
}

/* A process that armed itself as it started has no thread that would disarm it. */
static gboolean must_disarm(G_GNUC_UNUSED void *pid, void *value, void *context)
{
	const struct tracees *tracees = context;
	const struct tracee *tracee = value;

	return tracee->is_armed && (tracee->was_asked || !tracees->python_path) && !is_gone(tracee);
}

static gboolean dismiss_at_end(void *pid, void *value, void *context)
{
	struct tracees *tracees = context;
	struct tracee *tracee = value;

	if (must_disarm(pid, tracee, tracees))
		tracee->error = TRACE_ERROR_STILL_ARMED;
	if (!is_gone(tracee) && tracee->interpreter->has_monitoring_api && !tracing__has_functions(tracees->capture))
		libraries__look_into(tracees->libraries, tracee->pid);
	return dismiss(pid, tracee, tracees);
}

void tracees__finish(struct tracees *tracees)
{
	tracees->is_ending = true;
	g_hash_table_foreach(tracees->by_pid, look_for_missed_calls, tracees);
	serve_while_any(tracees, must_disarm, WAIT_FOR_DISARMING_NS);
	g_hash_table_foreach_remove(tracees->by_pid, dismiss_at_end, tracees);
	g_clear_pointer(&tracees->post, post__free);
}

const struct trace_errors *tracees__errors(const struct tracees *tracees)
{
	return &tracees->trace_errors;
}

bool tracees__have_slow_probes(const struct tracees *tracees)
{
	return tracees->has_slow_probes;
}
