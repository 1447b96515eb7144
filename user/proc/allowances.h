/* SPDX-License-Identifier: MIT */
/*
 * Bounds the CPU time that krait spends on one kind of work for one process, and for all processes of one user. A
 * process decides how long its files and objects take to read, and everybody's samples wait meanwhile.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct allowances;

/* A process may take `burst_ns` at once, then a tenth of the time; a user three such bursts, then a quarter. */
struct allowances *allowances__new(uint64_t burst_ns);
void allowances__free(struct allowances *allowances);

/* Returns false if the work must be left undone for now. Otherwise the time until allowances__end() is charged. */
bool allowances__begin(struct allowances *allowances, pid_t pid);
void allowances__end(struct allowances *allowances);
