/* SPDX-License-Identifier: MIT */
/* Opens the directories that krait writes to, so that no other user can steer it elsewhere with a symbolic link. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/stat.h>

/* No file system gives these. */
#define DIRECTORY_HAS_FOREIGN_LINK ENOANO
#define DIRECTORY_HAS_PLANTED_FILE EBADSLT

/*
 * Returns an O_PATH descriptor, or a negative errno value. Follows only links that belong to root, to krait's own user,
 * or to the one who called sudo.
 */
int directories__open(const char *path);

/* The same for the directory that holds the path's last part, which `name` gets. Free that with g_free(). */
int directories__open_parent(const char *path, char **name);

/* Whether the owner is one of those three. */
bool directories__is_trusted(uid_t owner);

/* Whether anybody could have put this entry into the directory, and someone else than those three or its owner did. */
bool directories__is_planted(int directory, const struct stat *entry);

/* Like strerror(). */
const char *directories__error(int error);
