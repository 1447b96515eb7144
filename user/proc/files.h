/* SPDX-License-Identifier: MIT */
/*
 * Files as a target sees them: through its mappings and inside its root. What is opened may be remote, so use it
 * through file_access.h. Errors are negative errno values.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct code_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	bool is_anonymous; /* or shared */
	uint64_t inode;
};

/*
 * Appends the process's private executable file mappings to an array of struct code_mapping, in order of address. Past
 * MAX_LISTED_MAPPINGS they are the lowest, which is the executable's, and the highest, which were made first.
 */
int files__code_mappings(pid_t pid, GArray *mappings);

/* All of those, and all other executable memory. */
int files__all_code_mappings(pid_t pid, GArray *mappings);

/* Opens the file that is mapped at exactly this range, even if it was since replaced or deleted. Only regular files. */
int files__open_mapped(pid_t pid, uint64_t start, uint64_t end);

/* Opens a path in krait's own root for reading, if it is a regular file. */
int files__open_regular(const char *path);

/* Text that is the same for the same file as long as that is not changed, or NULL. Free it with g_free(). */
char *files__identity(int fd);

/* The same, but whatever happens to the file's content, owner or links. */
char *files__inode(int fd);

/* The process's root directory, as an O_PATH descriptor. */
int files__open_root(pid_t pid);

/* The path that the process knows that mapping's file by, or NULL. Free it with g_free(). */
char *files__mapped_path(pid_t pid, uint64_t start, uint64_t end);

/* An O_PATH descriptor. Every symbolic link and ".." stays inside `root`. */
int files__locate_in_root(int root, const char *path);

/*
 * Opens such a descriptor's file for reading, if it is a regular one. Closes `located`, and passes on an error. This
 * one waits as long as the file system does, so it is not for a target's files.
 */
int files__open_located(int located);
