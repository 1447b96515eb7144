/* SPDX-License-Identifier: MIT */
#include "cython/bypass.h"

#include <string.h>

#include "process/procfs.h"

/* Python's options end with -c, -m or the script. -W and -X take the rest of their word, or else the next. */
static bool has_bypassing_option(const char *arguments, size_t size)
{
	bool is_skipped = true;

	for (const char *word = arguments; word < arguments + size; word += strlen(word) + 1) {
		const char *letter = strpbrk(word, "IEScmWX");

		if (is_skipped) {
			is_skipped = false;
			continue;
		}
		if (word[0] != '-' || !word[1] || word[1] == '-')
			return false;
		if (letter && !strchr("WX", *letter))
			return strchr("IES", *letter);
		is_skipped = letter && !letter[1];
	}
	return false;
}

bool bypass__is_evident(pid_t pid, const char *python_path)
{
	size_t environment_size = 0, size = 0;
	g_autofree char *environment = procfs__read(pid, "environ", &environment_size);
	/* Read second: if this is not empty, neither was the first for the process having gone. */
	g_autofree char *arguments = procfs__read(pid, "cmdline", &size);

	return environment && arguments && size &&
	       (has_bypassing_option(arguments, size) ||
		!memmem(environment, environment_size, python_path, strcspn(python_path, ":")));
}
