/* SPDX-License-Identifier: MIT */
/* What to profile: TARGET on the command line. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "source/bpf/capture.h"
#include "targets/discovery.h"

/* At most one of the three. With none, it is every process in krait's pid namespace. */
struct target_spec {
	GArray *pids;
	const char *cgroup;
	char *const *command;
};

struct target;

/* Finds the processes or the cgroup, or forks for the command. Returns NULL after saying why it could not. */
struct target *target__open(const struct target_spec *spec, bool stdout_is_taken);
void target__close(struct target *target);

/* Harmless text, as "pid 12". */
const char *target__description(const struct target *target);

bool target__is_command(const struct target *target);

void target__set_scope(const struct target *target, struct capture_options *options);

/* Puts the running processes in scope, and has their interpreters recognised. Returns -1 after saying what is wrong. */
int target__enter(struct target *target, struct capture *capture, struct discovery *discovery);

/* Runs the command, if it is one. Returns -1 after saying why it could not. */
int target__release(struct target *target);

/* For a command, before that. Takes over the string. */
void target__set_python_path(struct target *target, char *python_path);

/* Becomes readable when target__has_ended() should be asked. */
int target__fd(const struct target *target);
bool target__has_ended(struct target *target);

/* The processes in scope now, as an array of pid_t; or NULL for a tree, of which only the kernel knows. */
GArray *target__pids(const struct target *target);

/* The pids of the Python processes that target__enter() found. */
const GArray *target__pythons_at_start(const struct target *target);

/*
 * Ends a command that is still running, with this signal; or with 0, leaves it to the signal that it got already.
 * Returns the command's status if it had ended by itself and krait was not interrupted, and 0 otherwise.
 */
int target__finish(struct target *target, bool interrupted, int signal);
