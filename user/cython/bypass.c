/* SPDX-License-Identifier: MIT */
#include "cython/bypass.h"

#include <string.h>

#include "proc/procfs.h"
#include "python/command_line.h"

/* With these flags, Python ignores PYTHONPATH, or does not import `site`. */
#define BYPASSING_FLAGS "IES"

static bool seems_to_bypass(pid_t pid, const char *python_path)
{
	size_t environment_size = 0, size = 0;
	g_autofree char *environment = procfs__read(pid, "environ", &environment_size);
	/* An exited process has neither. If this later read is not empty, an empty environment is therefore real. */
	g_autofree char *arguments = procfs__read(pid, "cmdline", &size);

	return environment && arguments && size &&
	       (command_line__has_flag(arguments, size, BYPASSING_FLAGS) ||
		!memmem(environment, environment_size, python_path, strcspn(python_path, ":")));
}

/* An exec between the two reads gives the new program's arguments and no environment, so a second look must agree. */
bool bypass__is_evident(pid_t pid, const char *python_path)
{
	bool first_look = seems_to_bypass(pid, python_path);

	return first_look && seems_to_bypass(pid, python_path);
}
