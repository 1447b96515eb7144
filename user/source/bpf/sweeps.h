/* SPDX-License-Identifier: MIT */
/* What user space needs of a capture to read the threads that are asleep. */
#pragma once

#include <glib.h>

#include "source/bpf/capture.h"

/* Passes over all threads, as of this time. Returns an array of the struct thread_record that it offered. */
GArray *sweeps__run(struct capture *capture, enum iterator_pass sweep, uint64_t now_ns);

/* The image of a Python process, which gets one now if the kernel has not met it. Returns 0 if it is out of scope. */
uint64_t sweeps__image_of(struct capture *capture, pid_t pid);

/* Returns FILE_UNKNOWN if the file has none. */
uint32_t sweeps__native_file_id(const struct capture *capture, const struct file_key *key);

bool sweeps__unwind_page(const struct capture *capture, const struct unwind_page_key *key, struct unwind_page *page);
