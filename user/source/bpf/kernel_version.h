/* SPDX-License-Identifier: MIT */
/* Which upstream Linux a kernel is, and whether that is safe to sample on. */
#pragma once

#include <stdbool.h>

struct kernel_version {
	unsigned major, minor, patch;
};

/*
 * Debian and Ubuntu keep the third number of the release at 0. Debian has the real one in `build` (uname -v), and
 * Ubuntu in `signature` (/proc/version_signature). Either may be NULL.
 */
struct kernel_version kernel_version__parse(const char *release, const char *build, const char *signature);

/* Reading user memory from a tick can deadlock these kernels. Linux commit d319f344561d fixed it. */
bool kernel_version__can_freeze(struct kernel_version version);
