/* SPDX-License-Identifier: MIT */
#include "source/bpf/kernel_version.h"

#include <stdio.h>
#include <string.h>

/* A number that is missing is 0. */
static struct kernel_version parse_numbers(const char *text)
{
	struct kernel_version version = {0};

	sscanf(text, "%9u.%9u.%9u", &version.major, &version.minor, &version.patch);
	return version;
}

static void refine(struct kernel_version *version, const char *text)
{
	struct kernel_version upstream = parse_numbers(text);

	if (upstream.major == version->major && upstream.minor == version->minor && upstream.patch > version->patch)
		version->patch = upstream.patch;
}

struct kernel_version kernel_version__parse(const char *release, const char *build, const char *signature)
{
	struct kernel_version version = parse_numbers(release);
	const char *debian = build ? strstr(build, "Debian ") : NULL;
	const char *ubuntu = signature ? strrchr(signature, ' ') : NULL;

	if (debian)
		refine(&version, debian + strlen("Debian "));
	if (ubuntu)
		refine(&version, ubuntu);
	return version;
}

bool kernel_version__can_freeze(struct kernel_version version)
{
	if (version.major == 5)
		return version.minor == 19;
	if (version.major != 6)
		return false;
	return version.minor == 0 || (version.minor == 1 && version.patch < 36) || version.minor == 2 ||
	       (version.minor == 3 && version.patch < 10);
}
