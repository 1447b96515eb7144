/* SPDX-License-Identifier: MIT */
/* The open files that one binary's names come from. They are taken while a process still maps it, and outlive that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct binary_source {
	char *path;   /* as the process sees it; at least the file's name */
	int fd;       /* negative if it could not be opened */
	int debug_fd; /* negative if there is no separate debug file */
	int root;     /* the process's; negative unless DWARF may name further files */
	uint64_t size;
	uint64_t modified_ns;
	uint64_t unwind_bytes; /* the size of .eh_frame */
};

/* Of the file mapped at exactly this range. `name` is for when that has gone. */
struct binary_source binary_source__open(pid_t pid, uint64_t start, uint64_t end, const char *name);

/* Of a file in krait's own root. */
struct binary_source binary_source__open_path(const char *path);

/* krait's own vDSO, which is that of every 64-bit process. */
struct binary_source binary_source__vdso(void);

/* Whether the file was written to since. */
bool binary_source__has_changed(const struct binary_source *source);

void binary_source__close(struct binary_source *source);
