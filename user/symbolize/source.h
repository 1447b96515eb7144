/* SPDX-License-Identifier: MIT */
/* The open files that a binary is symbolized from. They are opened while a process maps it, and outlive that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct binary_source {
	char *path;       /* as the process sees it; at least the file's name */
	int fd;           /* -1 if it could not be opened */
	int debug_fd;     /* -1 if there is no separate debug file */
	int shared_fd;    /* the supplementary file of a debug file that was downloaded, or -1 */
	int root;         /* the process's root directory; -1 unless there is DWARF, which may name further files */
	bool is_stripped; /* neither it nor a debug file has a full table of symbols */
	uid_t owner;
	uint64_t size;
	uint64_t modified_ns;
	uint64_t unwind_bytes; /* the size of .eh_frame */
};

/* Opens the file that is mapped at exactly this range. `name` stands in for its path if the mapping is gone. */
struct binary_source binary_source__open(pid_t pid, uint64_t start, uint64_t end, const char *name);

/* These open a file in krait's own root, and krait's own vDSO, which is the same in every 64-bit process. */
struct binary_source binary_source__open_path(const char *path);
struct binary_source binary_source__vdso(void);
void binary_source__close(struct binary_source *source);

/* Whether the file was written to since it was opened. */
bool binary_source__has_changed(const struct binary_source *source);
