/* SPDX-License-Identifier: MIT */
/* What a Python process runs, from its arguments. Those after the script hold secrets, and are never looked at. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct command_line {
	char *label;   /* as "python3.13 app.py" or "python3.13 -m http.server"; harmless text */
	char *program; /* "app.py" or "http.server", and else the executable; harmless text */
	char *script;  /* as given, or NULL */
	char *package; /* "http" of "-m http.server", or NULL; harmless text */
};

/* `arguments` are as in /proc/PID/cmdline, and may be cut short. `exec_path` is what execve() was given, or NULL. */
struct command_line command_line__parse(const char *executable, const char *exec_path, const char *arguments,
					size_t size);
void command_line__clear(struct command_line *line);

/* Whether Python itself, and not its script, was given one of these options that take no value. */
bool command_line__has_flag(const char *arguments, size_t size, const char *letters);
