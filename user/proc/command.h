/* SPDX-License-Identifier: MIT */
/* A command that krait launches. It waits before its exec, so that it can be put in scope first. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct command;

/*
 * Forks. Call it before changing signals or limits: the command inherits them as they are now. With
 * `stdout_is_taken`, its output goes to stderr. Returns NULL after saying why.
 */
struct command *command__prepare(char *const *arguments, bool stdout_is_taken);

/* A command that was never released exits without having run. */
void command__free(struct command *command);

pid_t command__pid(const struct command *command);

/* Lets it exec, with this PYTHONPATH unless that is NULL. Returns -1, after saying why, if that failed. */
int command__release(struct command *command, const char *python_path);

/* Sends the signal to the command and its descendants. */
void command__signal(const struct command *command, int signal);

/* Of a command that has exited: its status as a shell would give it. */
int command__status(struct command *command);
