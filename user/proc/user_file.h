/* SPDX-License-Identifier: MIT */
/*
 * Reads a small file with the rights of a given user instead of krait's. A helper takes on that user's ids for the job,
 * so it is the kernel that decides, by modes and access control lists alike. Call helpers__keep_for(NEED_USER_IDS)
 * first, or only files for krait's own user can be read.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "os/privileges.h"

struct user_file {
	GBytes *content;
	char *real_path; /* without links, as krait would have to name it */
	uint64_t modified_ns;
};

/* Finds the rights that the thread has at this moment. Returns false if it has ended. */
bool file_user__of_thread(pid_t thread, struct file_user *user);

/* Finds those of the user who called sudo, or else of the one who runs krait. Returns false if there are too many. */
bool file_user__of_invoker(struct file_user *user);

/*
 * Resolves `path` as if `root` were the root directory. On failure it sets errno: EFBIG if the file has more than
 * `max_bytes`, ENODEV if it is empty or no regular file, and ETIMEDOUT if its file system hangs.
 */
bool user_file__read(struct user_file *file, int root, const char *path, const struct file_user *user,
		     size_t max_bytes);
void user_file__clear(struct user_file *file);
