/* SPDX-License-Identifier: MIT */
/* Finds what a Python process runs from its arguments. Those after the script may hold secrets, and are never used. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* All but `script` are sanitized. */
struct command_line {
	char *label;   /* such as "python3.13 app.py" or "python3.13 -m http.server" */
	char *program; /* "app.py" or "http.server", or else the executable */
	char *script;  /* as given, or NULL */
	char *package; /* "http" of "-m http.server", or NULL */
};

/* `arguments` are as in /proc/PID/cmdline, and may be cut short. `exec_path` is what execve() was given, or NULL. */
struct command_line command_line__parse(const char *executable, const char *exec_path, const char *arguments,
					size_t size);
void command_line__clear(struct command_line *line);

/* Whether Python itself, as opposed to its script, was given any of these single-letter flags. */
bool command_line__has_flag(const char *arguments, size_t size, const char *letters);
