/* SPDX-License-Identifier: MIT */
#include "proc/process_budget.h"

#include "proc/procfs.h"

struct process_budget process_budget__of(uint64_t burst_ns)
{
	return (struct process_budget){.processes.initial = {.limit_ns = burst_ns, .refill = 10},
				       .users.initial = {.limit_ns = 3 * burst_ns, .refill = 4}};
}

void process_budget__clear(struct process_budget *budget)
{
	budget_table__clear(&budget->processes);
	budget_table__clear(&budget->users);
}

bool process_budget__start(struct process_budget *budget, pid_t pid)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	budget->process = budget_table__get(&budget->processes, pid);
	if (!budget__has_time(budget->process))
		return false;
	/* After a while, the same pid may belong to another user's process. */
	if (pid != budget->pid || now_ns - budget->looked_up_ns > NS_PER_SECOND) {
		budget->pid = pid;
		budget->uid = procfs__status(pid, "Uid");
		budget->looked_up_ns = now_ns;
	}
	budget->user = budget_table__get(&budget->users, budget->uid);
	if (!budget__has_time(budget->user))
		return false;
	budget__start(budget->process);
	budget__start(budget->user);
	return true;
}

void process_budget__stop(struct process_budget *budget)
{
	budget__stop(budget->process);
	budget__stop(budget->user);
}
