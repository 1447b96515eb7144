/* SPDX-License-Identifier: MIT */
/* Opens the folders that krait writes to, so that no other user can steer it elsewhere with a symbolic link. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/stat.h>

/* No file system gives these. */
#define FOLDER_HAS_FOREIGN_LINK ENOANO
#define FOLDER_HAS_PLANTED_FILE EBADSLT

/*
 * Returns an O_PATH descriptor, or a negative errno value. Follows only links that belong to root, to krait's own user,
 * or to the one who called sudo.
 */
int folders__open(const char *path);

/* The same for the folder that holds the path's last part, which `name` gets. Free that with g_free(). */
int folders__open_parent(const char *path, char **name);

/* Whether the owner is one of those three. */
bool folders__is_trusted(uid_t owner);

/* Whether anybody could have put this entry into the folder, and someone else than those three or its owner did. */
bool folders__is_planted(int folder, const struct stat *entry);

/* Like strerror(). */
const char *folders__error(int error);
