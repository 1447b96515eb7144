/* SPDX-License-Identifier: MIT */
/*
 * A file that appears whole or not at all, even after a crash or a power cut. It is written under a temporary name,
 * synced and renamed, so a link that has either name is replaced and never written through. Its owner is as os/disk.h
 * describes. On failure errno is set, and nothing is left behind.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct atomic_file {
	FILE *stream; /* takes the content; its errors are reported by the commit */
	int directory;
	char temporary[NAME_MAX + 1];
};

enum atomic_commit {
	ATOMIC_REPLACE,
	ATOMIC_NO_REPLACE, /* fail with EEXIST if the name is taken */
};

/*
 * Borrows the directory. `temporary` is NULL for a random name. A caller that has locked the directory should give a
 * fixed name, so that its next write removes what a killed process left.
 */
bool atomic_file__open(struct atomic_file *file, int directory, const char *temporary, mode_t mode);

/* An open file needs one call of either. */
bool atomic_file__commit(struct atomic_file *file, const char *name, enum atomic_commit how);
void atomic_file__discard(struct atomic_file *file);
