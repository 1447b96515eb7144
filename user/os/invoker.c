/* SPDX-License-Identifier: MIT */
#include "os/invoker.h"

#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <unistd.h>

static bool id_from_environment(const char *name, unsigned *id)
{
	const char *text = g_getenv(name);
	guint64 value;

	if (!text || !g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, &value, NULL))
		return false;
	*id = value;
	return true;
}

bool invoker__find(struct invoker *invoker)
{
	return getuid() == 0 && id_from_environment("SUDO_UID", &invoker->uid) &&
	       id_from_environment("SUDO_GID", &invoker->gid) && invoker->uid != 0;
}

bool invoker__trusts(uid_t user)
{
	struct invoker invoker;

	return user == 0 || user == geteuid() || (invoker__find(&invoker) && user == invoker.uid);
}

bool invoker__become(void)
{
	struct invoker invoker;
	const struct passwd *user;

	if (!invoker__find(&invoker))
		return true;
	user = getpwuid(invoker.uid);
	if (user) {
		g_setenv("HOME", user->pw_dir, TRUE);
		g_setenv("USER", user->pw_name, TRUE);
		g_setenv("LOGNAME", user->pw_name, TRUE);
	}
	return (user ? initgroups(user->pw_name, invoker.gid) : setgroups(0, NULL)) == 0 && setgid(invoker.gid) == 0 &&
	       setuid(invoker.uid) == 0;
}
