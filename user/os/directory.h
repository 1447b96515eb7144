/* SPDX-License-Identifier: MIT */
/* Opens the directories that krait writes to, so that no other user can redirect its writes with a symbolic link. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/stat.h>

/* krait's own errno values. They borrow numbers that no file system returns. */
#define DIRECTORY_HAS_FOREIGN_LINK ENOANO
#define DIRECTORY_HAS_PLANTED_FILE EBADSLT

/* Returns an O_PATH descriptor, or -1 with errno set. Follows a link only if invoker__trusts() its owner. */
int directory__open(const char *path);

/* Opens the directory that contains `path` in the same way. `name` gets the last component, to free with g_free(). */
int directory__open_parent(const char *path, char **name);

/* Whether all may write to the directory, and the entry is neither a trusted user's nor the directory owner's. */
bool directory__is_planted(int directory, const struct stat *entry);

/* Like strerror(), but it also knows the two values above. */
const char *directory__strerror(int error);
