/* SPDX-License-Identifier: MIT */
/*
 * The lock on an agent's directory: a file under flock(), which keeps a second agent out. The file holds a random UUID,
 * with which the store marks the windows of this directory.
 */
#pragma once

#include <stdbool.h>

#define LOCK_FILE ".krait-agent"
#define UUID_BYTES 36

/* Start with a path, a new UUID, and both descriptors at -1. */
struct directory_lock {
	char *path;
	int directory;
	int file;
	char id[UUID_BYTES + 1];
};

/*
 * Creates the directory if only its last component is missing. A lock file that already has a UUID replaces `id`.
 * Fails with errno set: EWOULDBLOCK if another agent holds the lock, or EBADMSG if no agent made that file.
 */
bool directory_lock__take(struct directory_lock *lock);
void directory_lock__release(struct directory_lock *lock);

/* False also if the directory or the lock file has been removed or replaced since. */
bool directory_lock__is_held(const struct directory_lock *lock);
