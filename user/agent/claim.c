/* SPDX-License-Identifier: MIT */
#include "agent/claim.h"

#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "os/directories.h"
#include "os/disk.h"
#include "util/descriptor.h"
#include "util/message.h"

static int open_directory(struct claim *claim)
{
	g_autofree char *name = NULL;
	auto_close int parent = directories__open_parent(claim->path, &name);
	auto_close int found = directories__open(claim->path);

	if (parent < 0 || (found < 0 && found != -ENOENT))
		return parent < 0 ? parent : found;
	claim->directory = found < 0 ? disk__open_or_create_directory(parent, name, 0750)
				     : openat(found, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (claim->directory < 0)
		return -errno;
	return faccessat(claim->directory, ".", W_OK | X_OK, AT_EACCESS) ? -errno : 0;
}

/* Whoever can write to the directory could make the name stand for some other file. */
static int open_lock(struct claim *claim)
{
	struct stat status;

	claim->lock = disk__create_file(claim->directory, CLAIM_FILE, 0640);
	if (claim->lock >= 0 || errno != EEXIST)
		return claim->lock < 0 ? -errno : 0;
	claim->lock = openat(claim->directory, CLAIM_FILE, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (claim->lock < 0 || fstat(claim->lock, &status))
		return errno == ELOOP || errno == EISDIR ? -EBADMSG : -errno;
	return S_ISREG(status.st_mode) && (status.st_size || status.st_nlink == 1) ? 0 : -EBADMSG;
}

/* An empty file is new, or was left by an agent that was killed before it wrote a window. */
static int settle_id(struct claim *claim)
{
	char found[CLAIM_ID_BYTES + 1] = "";
	ssize_t size = pread(claim->lock, found, CLAIM_ID_BYTES, 0);

	if (size < 0)
		return -errno;
	if (size) {
		memcpy(claim->id, found, sizeof(found));
		return g_uuid_string_is_valid(found) ? 0 : -EBADMSG;
	}
	return dprintf(claim->lock, "%s\n", claim->id) < 0 || fsync(claim->lock) ? -errno : 0;
}

static void let_go(struct claim *claim)
{
	close_if_open(&claim->lock);
	close_if_open(&claim->directory);
}

static int hold(struct claim *claim)
{
	int result = open_directory(claim);

	if (!result)
		result = open_lock(claim);
	if (!result)
		result = flock(claim->lock, LOCK_EX | LOCK_NB) ? -errno : settle_id(claim);
	if (result)
		let_go(claim);
	return result;
}

static void explain(const char *path, int error)
{
	if (error == EWOULDBLOCK)
		fail("stop that agent, or give this one a directory of its own", "another agent is writing to %s",
		     path);
	else if (error == EBADMSG)
		fail("remove it; the windows that are there will then be left alone",
		     "%s/" CLAIM_FILE " is not the file that an agent made", path);
	else
		fail(error == ENOENT   ? "create its parent first"
		     : error == ENOSPC ? "free some space, or name a directory on another disk"
				       : "name a directory that the agent can write to",
		     "cannot keep windows in %s: %s", path, directories__error(error));
}

struct claim *claim__take(const char *path)
{
	struct claim *claim = g_new(struct claim, 1);
	g_autofree char *id = g_uuid_string_random();
	int result;

	*claim = (struct claim){.path = g_strdup(path), .directory = -1, .lock = -1};
	g_strlcpy(claim->id, id, sizeof(claim->id));
	result = hold(claim);
	if (result) {
		explain(path, -result);
		g_clear_pointer(&claim, claim__free);
	}
	return claim;
}

void claim__free(struct claim *claim)
{
	if (!claim)
		return;
	let_go(claim);
	g_free(claim->path);
	g_free(claim);
}

int claim__renew(struct claim *claim)
{
	g_autofree char *path = g_build_filename(claim->path, CLAIM_FILE, NULL);
	struct stat held, named;
	int result;

	if (fstat(claim->lock, &held) == 0 && lstat(path, &named) == 0 && held.st_dev == named.st_dev &&
	    held.st_ino == named.st_ino)
		return 0;
	let_go(claim);
	result = hold(claim);
	return result ? result : 1;
}
