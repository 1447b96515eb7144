/* SPDX-License-Identifier: MIT */
/* Limits the CPU time that krait spends on one kind of work, for each process and for all processes of one user. */
#pragma once

#include <sys/types.h>

#include "util/budget.h"

struct process_budget {
	struct budget_table processes, users;
	struct budget *process, *user; /* those that are running */

	/* The last process whose user was looked up. */
	pid_t pid;
	long uid;
	uint64_t looked_up_ns;
};

/* A process may use `burst_ns` at once and then a tenth of the time; a user, three such bursts and then a quarter. */
struct process_budget process_budget__of(uint64_t burst_ns);
void process_budget__clear(struct process_budget *budget);

/* Returns false if the work must be skipped for now. Otherwise the CPU time until process_budget__stop() is charged. */
bool process_budget__start(struct process_budget *budget, pid_t pid);
void process_budget__stop(struct process_budget *budget);
