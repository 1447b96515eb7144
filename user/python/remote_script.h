/* SPDX-License-Identifier: MIT */
/* Asks a running Python 3.14 or later to run a script, by PEP 768. Its main thread does so when it next runs Python. */
#pragma once

#include <sys/types.h>

#include "python/interpreter.h"

enum remote_result {
	REMOTE_ASKED,
	REMOTE_NOT_NOW, /* it is starting or ending, or has another tool's request waiting */
	REMOTE_DISABLED,
	REMOTE_FORBIDDEN, /* krait may not write to its memory */
};

struct remote_script;

bool remote_script__is_possible(const struct interpreter *interpreter);

/* `text` is as in struct process_state, and `path` as the process sees it. Sets `script` only for REMOTE_ASKED. */
enum remote_result remote_script__ask(pid_t pid, const struct interpreter *interpreter, uint64_t text, const char *path,
				      struct remote_script **script);

/* Takes the request back if it is still waiting. */
void remote_script__free(struct remote_script *script);
