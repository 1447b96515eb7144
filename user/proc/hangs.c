/* SPDX-License-Identifier: MIT */
#include "proc/hangs.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "proc/procfs.h"
#include "util/budget.h"
#include "util/message.h"

/* One hung server can block many processes and mounts, so each stuck helper halves the timeout for the next. */
#define LONGEST_TIMEOUT_MS 2000
#define SHORTEST_TIMEOUT_FOR_FILES_MS 500
#define SHORTEST_TIMEOUT_FOR_PROCESSES_MS 125

/* Without this pause, a file system that always answers just too late would keep krait waiting all the time. */
#define SHORTEST_REFUSAL_NS (5 * NS_PER_SECOND)

/* A file system that answers, but slowly, may keep krait waiting this long at once, and then a tenth of the time. */
#define WAITING_BURST_NS (10 * NS_PER_SECOND)

/* Beyond this many, the set of affected processes is cleared, so a process may be reported twice. */
#define MAX_AFFECTED 1024

struct hang {
	struct dependency on;
	pid_t helper;
	int socket;
	uint64_t began_ns;
};

static struct {
	GMutex lock;
	GSList *hangs;
	struct budget_table waiting;
	GHashTable *affected; /* a set of pids */
	GQueue reports;       /* "PID (COMMAND)" of those that have not been reported yet */
	_Atomic uint64_t count;
} all = {.waiting.initial = {.limit_ns = WAITING_BURST_NS, .refill = 10}};

static _Thread_local uint64_t count_in_thread;

static void count(struct dependency on)
{
	all.count++;
	count_in_thread++;
	if (on.kind == ON_PROCESS)
		hangs__affect((pid_t)on.id);
}

/* A hang ends when the abandoned helper replies at last, or when the process that it waits for exits. */
static bool is_over(const struct hang *hang)
{
	if (poll(&(struct pollfd){.fd = hang->socket, .events = POLLIN}, 1, 0) == 1)
		return clock_ns(CLOCK_MONOTONIC) - hang->began_ns >= SHORTEST_REFUSAL_NS;
	if (hang->on.kind != ON_PROCESS || kill((pid_t)hang->on.id, 0) == 0 || errno != ESRCH)
		return false;
	/* The process is gone, and the next one with its pid must not be refused. */
	kill(hang->helper, SIGKILL);
	return true;
}

/* A hang is recorded under a pid, but a job may name any thread. Signal 0 tests whether it belongs to that process. */
static bool is_same(struct dependency hung, struct dependency on)
{
	if (hung.kind != on.kind)
		return false;
	return on.kind == ON_PROCESS ? tgkill((pid_t)hung.id, (pid_t)on.id, 0) == 0 || errno == EPERM
				     : hung.id == on.id;
}

/* The caller holds the lock. */
static struct budget *waiting_budget(struct dependency on)
{
	return budget_table__get(&all.waiting, on.id * DEPENDENCY_KINDS + on.kind);
}

void hangs__charge(struct dependency on, uint64_t waited_ns)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all.lock);

	if (on.kind != ON_NOTHING)
		budget__charge(waiting_budget(on), waited_ns);
}

bool hangs__refuse(struct dependency on)
{
	bool is_hung;

	g_mutex_lock(&all.lock);
	is_hung = !budget__has_time(waiting_budget(on));
	for (GSList **link = &all.hangs; *link;) {
		struct hang *hang = (*link)->data;

		if (is_over(hang)) {
			close(hang->socket);
			g_free(hang);
			*link = g_slist_delete_link(*link, *link);
		} else {
			is_hung |= is_same(hang->on, on);
			link = &(*link)->next;
		}
	}
	g_mutex_unlock(&all.lock);
	if (is_hung)
		count(on);
	return is_hung;
}

int hangs__timeout_ms(enum dependency_kind kind)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all.lock);
	int shortest_ms = kind == ON_PROCESS ? SHORTEST_TIMEOUT_FOR_PROCESSES_MS : SHORTEST_TIMEOUT_FOR_FILES_MS;

	return MAX(LONGEST_TIMEOUT_MS >> MIN(g_slist_length(all.hangs), 16), shortest_ms);
}

static pid_t process_of(pid_t thread)
{
	long pid = procfs__status(thread, "Tgid");

	return pid > 0 ? (pid_t)pid : thread;
}

void hangs__add(struct dependency on, pid_t helper, int socket)
{
	struct hang hang = {.on = on, .helper = helper, .socket = socket, .began_ns = clock_ns(CLOCK_MONOTONIC)};

	if (on.kind == ON_PROCESS)
		hang.on.id = process_of((pid_t)on.id);
	g_mutex_lock(&all.lock);
	all.hangs = g_slist_prepend(all.hangs, g_memdup2(&hang, sizeof(hang)));
	g_mutex_unlock(&all.lock);
	count(on);
}

uint64_t hangs__count(void)
{
	return all.count;
}

uint64_t hangs__count_in_thread(void)
{
	return count_in_thread;
}

void hangs__affect(pid_t thread)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all.lock);
	pid_t pid = process_of(thread);

	if (!all.affected)
		all.affected = g_hash_table_new(NULL, NULL);
	if (g_hash_table_size(all.affected) > MAX_AFFECTED)
		g_hash_table_remove_all(all.affected);
	if (g_hash_table_add(all.affected, GINT_TO_POINTER(pid)) && all.reports.length < MAX_AFFECTED) {
		g_autofree char *command = procfs__read(pid, "comm", NULL);

		g_queue_push_tail(&all.reports, g_strdup_printf("%d (%s)", pid, command ? g_strchomp(command) : "?"));
	}
}

void hangs__report(void)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&all.lock);

	while (all.reports.length) {
		g_autofree char *report = g_queue_pop_head(&all.reports);

		message("pid %s uses a file system that did not answer, so some of its frames or names may be missing",
			report);
	}
}
