/* SPDX-License-Identifier: MIT */
#include "proc/origin.h"

#include <string.h>
#include <unistd.h>

#include "proc/procfs.h"
#include "util/clock.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum stat_field {
	STAT_NAME = 2,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_START_TIME = 22,
	STAT_START_STACK = 28,
};

#define PF_FORKNOEXEC 0x40

/* The command name comes before the other fields, in parentheses, and can hold anything. */
static uint64_t field_of(const char *stat, enum stat_field number)
{
	const char *field = stat ? strrchr(stat, ')') : NULL;

	for (unsigned i = STAT_NAME; field && i < number; i++)
		field = strchr(field + 1, ' ');
	return field ? g_ascii_strtoull(field, NULL, 10) : 0;
}

bool origin__of(pid_t pid, struct origin *origin)
{
	pid_t thread = procfs__live_thread(pid);
	g_autofree char *stat = procfs__read(pid, "stat", NULL);
	/* A main thread that has exited shows no addresses. */
	g_autofree char *live_stat = thread == pid ? NULL : procfs__read(thread, "stat", NULL);
	g_autofree char *users = procfs__status_text(thread, "Uid");
	const char *effective = users ? strchr(users, '\t') : NULL;
	uint64_t suspended_ns = clock_ns(CLOCK_BOOTTIME) - clock_ns(CLOCK_MONOTONIC);

	*origin = (struct origin){
		.thread = thread,
		.own_pid = procfs__own_tid(pid),
		.parent = (pid_t)field_of(stat, STAT_PARENT),
		.user = effective ? g_ascii_strtoull(effective, NULL, 10) : 0,
		.began_ns = (int64_t)(field_of(stat, STAT_START_TIME) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK)) -
				      suspended_ns),
		.stack = field_of(live_stat ?: stat, STAT_START_STACK),
		.is_fork = field_of(stat, STAT_FLAGS) & PF_FORKNOEXEC,
	};
	return stat && effective && origin->stack && origin->own_pid > 0;
}

bool origin__of_forker(const struct origin *child, struct origin *parent)
{
	return child->is_fork && child->parent > 0 && origin__of(child->parent, parent) &&
	       parent->stack == child->stack;
}
