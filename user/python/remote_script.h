/* SPDX-License-Identifier: MIT */
/* Asks a running Python 3.14 or later to run a script, by PEP 768. Its main thread does so when it next runs Python. */
#pragma once

#include "python/interpreter.h"

enum remote_result {
	REMOTE_ASKED,
	REMOTE_NOT_NOW, /* the process is starting or exiting, or has a request of another tool pending */
	REMOTE_DISABLED,
	REMOTE_FORBIDDEN, /* krait may not write to its memory */
};

struct remote_script;

bool remote_script__is_possible(const struct interpreter *interpreter);

/*
 * `text` is the address of the interpreter's executable mapping, and `path` is valid in the process's root. Sets
 * `script` only for REMOTE_ASKED.
 */
enum remote_result remote_script__ask(pid_t pid, const struct interpreter *interpreter, uint64_t text, const char *path,
				      struct remote_script **script);

/* Withdraws the request if it is still pending. */
void remote_script__free(struct remote_script *script);

/* Whether the process has subinterpreters at present. A script runs only in the main interpreter. */
bool remote_script__misses_interpreters(pid_t pid, const struct interpreter *interpreter, uint64_t text);
